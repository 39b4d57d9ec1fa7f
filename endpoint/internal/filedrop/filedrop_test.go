package filedrop_test

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill/waybill/endpoint"
	"github.com/waybill/waybill/endpoint/sftp"
	"github.com/waybill/waybill/internal/testkit/sftptest"
	"github.com/waybill/waybill/saga"
)

// A drop is a folder and a transport that writes to it.
type drop struct {
	*testing.T
	dir       string
	transport func(dir, name string, replace bool) endpoint.Transport
}

// onBoth runs a test on the local transport and on SFTP.
func onBoth(t *testing.T, test func(drop)) {
	t.Run("folder", func(t *testing.T) {
		test(drop{t, t.TempDir(), func(dir, name string, replace bool) endpoint.Transport {
			return endpoint.Folder{Dir: dir, Name: name, Replace: replace}
		}})
	})
	for name, options := range map[string]sftptest.Options{"sftp": {}, "unknown sftp": unknownServer()} {
		t.Run(name, func(t *testing.T) {
			server := sftptest.StartWith(t, options)
			test(drop{t, server.Dir, func(dir, name string, replace bool) endpoint.Transport {
				return sftp.Folder{Server: sftp.Server(server.Settings), Dir: dir, Name: name, Replace: replace}
			}})
		})
	}
}

// unknownServer is one whose rename is not known to refuse a taken name.
func unknownServer() sftptest.Options { return sftptest.Options{Banner: "SSH-2.0-Other"} }

func (d drop) write(s *saga.Scope, name, body string) error {
	_, err := d.transport(d.dir, name, false).Call(d.Context(), s, saga.Message{Body: []byte(body)})
	return err
}

func (d drop) files() map[string]string {
	files := map[string]string{}
	require.NoError(d, fs.WalkDir(os.DirFS(d.dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(filepath.Join(d.dir, name))
		files[name] = string(content)
		return err
	}))
	return files
}

// crashBeforeRename returns the scope of the attempt after one that died once
// its temporary file was recorded, and that file.
func (d drop) crashBeforeRename() (*saga.Scope, string) {
	next := &saga.Scope{Recorded: map[string]saga.SubCall{}}
	err := d.write(&saga.Scope{Record: func(_ context.Context, c saga.SubCall) error {
		next.Recorded[c.Name] = c
		return errors.New("crash")
	}}, "a.edi", "one")
	require.Error(d, err)
	assert.False(d, saga.IsInDoubt(err))
	temps, err := filepath.Glob(filepath.Join(d.dir, ".waybill-*.tmp"))
	require.NoError(d, err)
	require.Len(d, temps, 1)
	require.Equal(d, map[string]string{filepath.Base(temps[0]): "one"}, d.files())
	return next, temps[0]
}

// outdate makes the files so far too old to claim a name.
func (d drop) outdate() {
	for name := range d.files() {
		require.NoError(d, os.Chtimes(filepath.Join(d.dir, name), time.Time{}, time.Now().Add(-time.Hour)))
	}
}

func TestNamesStayInTheFolder(t *testing.T) {
	onBoth(t, func(d drop) {
		s := &saga.Scope{IdempotencyKey: "k"}
		s.SetVar("up", "..")
		s.SetVar("number", "../2025/7")
		s.SetVar("long", strings.Repeat("x", 256))
		large := strings.Repeat("0123456\x00", 50_000)
		reply, err := d.transport(d.dir, "out/{up}/{number}.xml", false).Call(d.Context(), s, saga.Message{Body: []byte(large)})
		require.NoError(d, err)
		assert.JSONEq(d, `{"name":"out/%2E%2E/%2E.%2F2025%2F7.xml","size":400000}`, string(reply.Body))
		require.NoError(d, d.write(s, "", ""))
		for _, name := range []string{"../a", "/a", `..\a`, "a/", "{long}", "{unset}"} {
			err := d.write(s, name, "x")
			assert.True(d, saga.IsPermanent(err) && !saga.IsInDoubt(err), "%s: %v", name, err)
		}
		assert.Equal(d, map[string]string{"out/%2E%2E/%2E.%2F2025%2F7.xml": large, "k": ""}, d.files())
	})
}

func TestAMissingFolderIsNotMade(t *testing.T) {
	onBoth(t, func(d drop) {
		_, err := d.transport(filepath.Join(d.dir, "share"), "a/b", false).Call(d.Context(), &saga.Scope{}, saga.Message{})
		assert.ErrorIs(d, err, fs.ErrNotExist)
		assert.False(d, saga.IsPermanent(err) || saga.IsInDoubt(err))
		assert.NoDirExists(d, filepath.Join(d.dir, "share"))
	})
}

func TestAnExistingFile(t *testing.T) {
	onBoth(t, func(d drop) {
		first, second := &saga.Scope{}, &saga.Scope{}
		require.NoError(d, d.write(first, "a.edi", "one"))
		require.NoError(d, d.write(first, "a.edi", "one"))
		_, err := d.transport(d.dir, "a.edi", true).Call(d.Context(), second, saga.Message{Body: []byte("one")})
		require.NoError(d, err)
		assert.Equal(d, []string{"a.edi: the same file is already there"}, second.TakeEffects().Notes)
		for _, body := range []string{"one", "two", "longer"} {
			err := d.write(&saga.Scope{}, "a.edi", body)
			assert.ErrorIs(d, err, endpoint.ErrFileExists)
			assert.True(d, saga.IsPermanent(err) && !saga.IsInDoubt(err))
		}
		assert.Equal(d, map[string]string{"a.edi": "one"}, d.files())
		_, err = d.transport(d.dir, "a.edi", true).Call(d.Context(), &saga.Scope{}, saga.Message{Body: []byte("two")})
		require.NoError(d, err)
		assert.Equal(d, map[string]string{"a.edi": "two"}, d.files())
	})
}

func TestAFileNamedByItsKeyIsKnownAfterARestore(t *testing.T) {
	onBoth(t, func(d drop) {
		for range 2 {
			require.NoError(d, d.write(&saga.Scope{IdempotencyKey: "key7"}, "{saga.key}.edi", "one"))
		}
		assert.Equal(d, map[string]string{"key7.edi": "one"}, d.files())
	})
}

func TestAMoveByAHardLinkThatWasCutShortIsFinished(t *testing.T) {
	d := drop{t, t.TempDir(), func(dir, name string, _ bool) endpoint.Transport { return endpoint.Folder{Dir: dir, Name: name} }}
	s, temp := d.crashBeforeRename()
	require.NoError(d, os.Link(temp, filepath.Join(d.dir, "a.edi")))
	require.NoError(d, d.write(s, "a.edi", "one"))
	assert.Equal(d, map[string]string{"a.edi": "one"}, d.files())
}

func TestACrashBeforeTheRename(t *testing.T) {
	for _, left := range []string{"one", "o"} {
		onBoth(t, func(d drop) {
			s, temp := d.crashBeforeRename()
			require.NoError(d, os.WriteFile(temp, []byte(left), 0o600))
			require.NoError(d, d.write(s, "a.edi", "one"))
			assert.Equal(d, map[string]string{"a.edi": "one"}, d.files())
		})
	}
}

func TestARepeatClearsAwayWhatCrashesLeft(t *testing.T) {
	dying := func(key string) *saga.Scope {
		return &saga.Scope{IdempotencyKey: key, Record: func(context.Context, saga.SubCall) error { return errors.New("crash") }}
	}
	for _, writtenByAnother := range []bool{false, true} {
		onBoth(t, func(d drop) {
			require.Error(d, d.write(dying("neighbour"), "sub/a.edi", "one"))
			want := d.files()
			for range 3 {
				require.Error(d, d.write(dying("k"), "sub/a.edi", "one"))
			}
			require.Len(d, d.files(), 4)
			d.outdate()
			var wantErr error
			if writtenByAnother {
				require.NoError(d, d.write(&saga.Scope{}, "sub/a.edi", "one"))
				wantErr = endpoint.ErrFileExists
			}
			require.ErrorIs(d, d.write(&saga.Scope{IdempotencyKey: "k"}, "sub/a.edi", "one"), wantErr)
			want["sub/a.edi"] = "one"
			assert.Equal(d, want, d.files())
		})
	}
}

func TestANameTakenBeforeTheRename(t *testing.T) {
	onBoth(t, func(d drop) {
		s, _ := d.crashBeforeRename()
		d.outdate()
		require.NoError(d, d.write(&saga.Scope{}, "a.edi", "two"))
		assert.ErrorIs(d, d.write(s, "a.edi", "one"), endpoint.ErrFileExists)
		assert.Equal(d, map[string]string{"a.edi": "two"}, d.files())
		require.NoError(d, os.Remove(filepath.Join(d.dir, "a.edi")))
		require.NoError(d, d.write(s, "a.edi", "one"))
		assert.Equal(d, map[string]string{"a.edi": "one"}, d.files())
	})
}

func TestAServerKeepsANameForTheCallThatHasStagedIt(t *testing.T) {
	t.Parallel()
	server := sftptest.StartWith(t, unknownServer())
	d := drop{t, server.Dir, func(dir, name string, _ bool) endpoint.Transport {
		return sftp.Folder{Server: sftp.Server(server.Settings), Dir: dir, Name: name}
	}}
	s, _ := d.crashBeforeRename()
	require.ErrorContains(d, d.write(&saga.Scope{}, "a.edi", "two"), "another file is being written under that name")
	require.NoError(d, d.write(s, "a.edi", "one"))
	assert.Equal(d, map[string]string{"a.edi": "one"}, d.files())
}

func TestACollectedFileIsNotDoubledUnasked(t *testing.T) {
	onBoth(t, func(d drop) {
		s := &saga.Scope{}
		require.NoError(d, d.write(s, "a.edi", "one"))
		require.NoError(d, os.Remove(filepath.Join(d.dir, "a.edi")))

		s = &saga.Scope{Recorded: s.Recorded}
		err := d.write(s, "a.edi", "one")
		assert.ErrorIs(d, err, saga.ErrInDoubt)
		assert.True(d, saga.IsPermanent(err) && saga.IsInDoubt(err))
		assert.Empty(d, d.files())

		// A second crash has kept that failure from being stored.
		s = &saga.Scope{Recorded: s.Recorded}
		assert.ErrorIs(d, d.write(s, "a.edi", "one"), saga.ErrInDoubt)
		assert.Empty(d, d.files())

		s = &saga.Scope{Recorded: s.Recorded, Repaired: true}
		require.NoError(d, d.write(s, "a.edi", "one"))
		assert.Len(d, s.TakeEffects().Warnings, 1)
		require.NoError(d, d.write(&saga.Scope{Recorded: s.Recorded}, "a.edi", "one"), "the decision outlasts a crash")
		assert.Equal(d, map[string]string{"a.edi": "one"}, d.files())
	})
}

func TestAnyWriteRemovesTemporaryFilesThatWereAbandoned(t *testing.T) {
	onBoth(t, func(d drop) {
		killed, temp := d.crashBeforeRename()
		require.NoError(d, os.WriteFile(filepath.Join(d.dir, ".theirs.tmp"), nil, 0o600))
		age := func(hours time.Duration) {
			for _, name := range []string{temp, filepath.Join(d.dir, ".theirs.tmp")} {
				require.NoError(d, os.Chtimes(name, time.Time{}, time.Now().Add(-hours*time.Hour)))
			}
		}
		age(23)
		require.NoError(d, d.write(&saga.Scope{}, "b.edi", "two"))
		assert.FileExists(d, temp)
		age(25)
		require.NoError(d, d.write(&saga.Scope{}, "c.edi", "three"))
		assert.Equal(d, map[string]string{".theirs.tmp": "", "b.edi": "two", "c.edi": "three"}, d.files())
		assert.ErrorIs(d, d.write(killed, "a.edi", "one"), saga.ErrInDoubt)
	})
}

func TestADirectWrite(t *testing.T) {
	server := sftptest.Start(t)
	for _, d := range []drop{
		{t, t.TempDir(), func(dir, name string, replace bool) endpoint.Transport {
			return endpoint.Folder{Dir: dir, Name: name, Replace: replace, Direct: true}
		}},
		{t, server.Dir, func(dir, name string, replace bool) endpoint.Transport {
			return sftp.Folder{Server: sftp.Server(server.Settings), Dir: dir, Name: name, Replace: replace, Direct: true}
		}},
	} {
		require.NoError(d, d.write(&saga.Scope{}, "in/2025/a.edi", "first"))
		second := &saga.Scope{}
		err := d.write(second, "in/2025/a.edi", "two")
		assert.ErrorIs(d, err, endpoint.ErrFileExists)
		assert.False(d, saga.IsInDoubt(err))
		assert.Equal(d, map[string]string{"in/2025/a.edi": "first"}, d.files())
		_, err = d.transport(d.dir, "in/2025/a.edi", true).Call(d.Context(), second, saga.Message{Body: []byte("two")})
		require.NoError(d, err)
		assert.Equal(d, map[string]string{"in/2025/a.edi": "two"}, d.files())

		_, err = d.transport(filepath.Join(d.dir, "share"), "a/b", false).Call(d.Context(), &saga.Scope{}, saga.Message{})
		assert.ErrorIs(d, err, fs.ErrNotExist)
	}
}
