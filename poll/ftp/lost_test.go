package ftp_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/waybill/waybill/internal/testkit/ftptest"
	"github.com/waybill/waybill/poll"
)

func TestAFileThatGoesWithItsRequestIsLostOnlyIfATransferFailed(t *testing.T) {
	for reply, lost := range map[string]bool{
		ftptest.HangUp: true, "425 No data connection": true, "451 Local error": true,
		"550 No such file": false, "450 Not available": false,
	} {
		t.Run(reply, func(t *testing.T) {
			site := ftptest.Start(t, ftptest.Quirks{Before: func(command, file string) string {
				if command != "RETR" {
					return ""
				}
				_ = os.Remove(file)
				return reply
			}})
			site.Write(t, "a", order)
			in := newInbox(t, site, poll.Folder{Remove: true})
			_ = in.run()
			if lost {
				assert.ErrorIs(t, in.run(), poll.ErrFileLost)
			} else {
				assert.NoError(t, in.run())
			}
			assert.Empty(t, in.got)
		})
	}
}
