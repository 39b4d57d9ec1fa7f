package sftp_test

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	pkgsftp "github.com/pkg/sftp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill/waybill/endpoint/sftp"
	"github.com/waybill/waybill/internal/testkit/sftptest"
	"github.com/waybill/waybill/saga"
)

const busy = "another file is being written under that name"

func write(t *testing.T, remote *sftptest.Server, s *saga.Scope, body string) error {
	folder := sftp.Folder{Server: sftp.Server(remote.Settings), Name: "a"}
	_, err := folder.Call(t.Context(), s, saga.Message{Body: []byte(body)})
	return err
}

// stageRival leaves the temporary file of a call that has yet to rename it. A
// listing in order shows another file first.
func stageRival(t *testing.T, remote *sftptest.Server) {
	stopped := errors.New("stopped")
	s := &saga.Scope{Record: func(context.Context, saga.SubCall) error { return stopped }}
	require.ErrorIs(t, write(t, remote, s, "order"), stopped)
	require.NoError(t, os.WriteFile(filepath.Join(remote.Dir, ".first"), nil, 0o600))
}

func TestARivalIsNotOverlookedInAPoorListing(t *testing.T) {
	t.Parallel()
	var failures atomic.Int32
	for name, c := range map[string]struct {
		onList func(listed int) error
		want   string
	}{
		"slow": {func(listed int) error {
			if listed == 0 {
				time.Sleep(600 * time.Millisecond) // the server's latency
			}
			return nil
		}, busy},
		"broken off": {func(listed int) error {
			if listed > 0 {
				return errors.New("disk error")
			}
			return nil
		}, "disk error"},
		"failing for a moment": {func(int) error {
			// The first listing is the search for abandoned files.
			if failures.Add(1) <= 2 {
				return errors.New("try again")
			}
			return nil
		}, busy},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			remote := sftptest.StartWith(t, sftptest.Options{Quirks: &sftptest.Quirks{OnList: c.onList}})
			stageRival(t, remote)
			err := write(t, remote, &saga.Scope{}, "change")
			require.ErrorContains(t, err, c.want)
			assert.False(t, saga.IsPermanent(err))
			assert.False(t, saga.IsInDoubt(err))
			assert.NoFileExists(t, filepath.Join(remote.Dir, "a"))
		})
	}
}

func TestAFolderThatCannotBeListedTakesFiles(t *testing.T) {
	for _, denial := range []error{
		pkgsftp.ErrSSHFxPermissionDenied, pkgsftp.ErrSSHFxOpUnsupported, pkgsftp.ErrSSHFxFailure, fs.ErrNotExist,
	} {
		t.Run(denial.Error(), func(t *testing.T) {
			deny := func(int) error { return denial }
			remote := sftptest.StartWith(t, sftptest.Options{Quirks: &sftptest.Quirks{OnList: deny}})
			require.NoError(t, write(t, remote, &saga.Scope{}, "order"))
			left, err := os.ReadDir(remote.Dir)
			require.NoError(t, err)
			require.Len(t, left, 1)
			assert.Equal(t, "a", left[0].Name())
		})
	}
}

func TestOnlyOpenSSHIsTrustedToRefuseATakenName(t *testing.T) {
	t.Parallel()
	t.Run("OpenSSH", func(t *testing.T) {
		remote := sftptest.StartWith(t, sftptest.Options{NeedsOpenSSH: true})
		stageRival(t, remote)
		assert.NoError(t, write(t, remote, &saga.Scope{}, "change"))
	})
	for name, options := range map[string]sftptest.Options{
		"its name alone":       {Banner: sftptest.OpenSSHBanner, Quirks: &sftptest.Quirks{}},
		"its extensions alone": {Banner: "SSH-2.0-Other"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			remote := sftptest.StartWith(t, options)
			stageRival(t, remote)
			assert.ErrorContains(t, write(t, remote, &saga.Scope{}, "change"), busy)
		})
	}
}
