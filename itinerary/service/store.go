package service

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// ownerEnding marks the file beside a store that has the name of its hub's file.
const ownerEnding = "-owner"

// StoreBeside names a hub's SQLite store as package stores takes it: "sqlite:partners.db"
// for partners.yaml. It writes the file's name to partners.db-owner.
//
// It fails if that store would be new while another in the folder has lost its file.
// The file was then probably renamed, and on an empty store the hub would deliver
// documents again and reuse control numbers.
func StoreBeside(file string) (string, error) {
	store := strings.TrimSuffix(file, filepath.Ext(file)) + ".db"
	if isMissing(store) {
		if err := checkNoneLeftBehind(store); err != nil {
			return "", err
		}
	}
	return "sqlite:" + store, os.WriteFile(store+ownerEnding, []byte(filepath.Base(file)+"\n"), 0o666)
}

func checkNoneLeftBehind(newStore string) error {
	dir := filepath.Dir(newStore)
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		store := strings.TrimSuffix(entry.Name(), ownerEnding)
		if !strings.HasSuffix(entry.Name(), ".db"+ownerEnding) || isMissing(filepath.Join(dir, store)) {
			continue
		}
		text, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		if err != nil {
			return err
		}
		owner := strings.TrimSpace(string(text))
		if isMissing(filepath.Join(dir, owner)) {
			return fmt.Errorf("%[1]s is the store of %[2]s, which is gone, and a new store would not know what has been delivered: "+
				"if this is the same hub, rename %[3]s and any %[3]s-wal to %[4]s and %[4]s-wal; if it is a new one, delete %[1]s%[5]s",
				filepath.Join(dir, store), owner, store, filepath.Base(newStore), ownerEnding)
		}
	}
	return nil
}

func isMissing(path string) bool {
	_, err := os.Stat(path)
	return errors.Is(err, fs.ErrNotExist)
}
