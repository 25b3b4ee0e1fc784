package store

import (
	"errors"
	"slices"

	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/staging"
)

// Places names exchanges by file and by index in the file. No indexes stands for
// the whole file.
type Places map[string][]int

// Prune removes exchanges from the folder, all together.
func (f *Folder) Prune(unused Places) error {
	files := staging.New(f.root)
	if err := f.stageWithout(files, unused); err != nil {
		return errors.Join(err, files.Close())
	}
	return files.Publish()
}

// stageWithout stages each file without the exchanges at places, or its removal
// if that leaves none.
func (f *Folder) stageWithout(files *staging.Area, places Places) error {
	for file, indexes := range places {
		var content []byte
		if len(indexes) > 0 {
			var err error
			if content, err = f.without(file, indexes); err != nil {
				return err
			}
		}
		if err := files.Stage(f.name(file), content); err != nil {
			return err
		}
	}
	return nil
}

func (f *Folder) without(file string, indexes []int) ([]byte, error) {
	exchanges, err := ReadFile(f.Path(file))
	if err != nil {
		return nil, err
	}
	slices.Sort(indexes)
	var kept []exchange.Exchange
	for i, e := range exchanges {
		if e, err = f.policy.Clean(e); err != nil { // another tool may have left secrets in it
			return nil, err
		}
		if _, gone := slices.BinarySearch(indexes, i); !gone {
			kept = append(kept, e)
		}
	}
	if kept == nil {
		return nil, nil
	}
	return marshal(kept)
}
