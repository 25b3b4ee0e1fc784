package conversation

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/retake/retake/internal/leaf/environ"
)

// OpenAt reads what the recording r, which is at path, held in a git commit. If it was not
// there yet, the result has no steps. It changes nothing in the repository, and works in
// the empty folder scratch, which must stay for as long as the result is used.
func (r *Recording) OpenAt(ctx context.Context, path, ref, scratch string, env []string) (*Recording, error) {
	dir, file := path, ""
	if info, err := os.Stat(path); err == nil && !info.IsDir() {
		dir, file = filepath.Dir(path), filepath.Base(path)
	}
	vars := environ.From(env).With(environ.Env{"GIT_INDEX_FILE": filepath.Join(scratch, "index")})
	if vars.Get("GIT_WORK_TREE") == "" {
		// git sets GIT_DIR for a hook, and with that alone would take dir for the top of the work tree.
		delete(vars, "GIT_DIR")
	}
	git := func(args ...string) (string, error) {
		// A link in the commit becomes a plain file, so it cannot lead elsewhere.
		c := exec.CommandContext(ctx, "git", append([]string{"-C", dir, "-c", "core.symlinks=false"}, args...)...)
		c.Env = vars.List()
		out, err := c.Output()
		if exit, ok := errors.AsType[*exec.ExitError](err); ok {
			err = errors.New(string(bytes.TrimSpace(exit.Stderr)))
		}
		return strings.TrimSuffix(string(out), "\n"), err
	}
	prefix, err := git("rev-parse", "--show-prefix")
	if err != nil {
		return nil, fmt.Errorf("--git needs git, and %s to be in a repository: %w", path, err)
	}
	tree, err := git("rev-parse", "--verify", "--quiet", "--end-of-options", ref+"^{tree}")
	if err != nil {
		return nil, fmt.Errorf("git knows no commit %q; name one such as HEAD or origin/main, and fetch it first in a shallow clone", ref)
	}
	// A private index and checkout-index apply the same filters as a checkout, such as LFS.
	root := filepath.Join(scratch, "tree")
	for _, args := range [][]string{{"read-tree", tree}, {"checkout-index", "--all", "--prefix=" + filepath.ToSlash(root) + "/"}} {
		if _, err := git(args...); err != nil {
			return nil, fmt.Errorf("read %s at %s: %w", path, ref, err)
		}
	}
	old, err := r.OpenOther(filepath.Join(root, prefix, file))
	if _, absent := errors.AsType[*missingError](err); absent {
		old, err = &Recording{Kind: r.Kind, policy: r.policy}, nil
	}
	if err != nil {
		return nil, fmt.Errorf("read %s at %s: %w", path, ref, err)
	}
	old.Name = ref + ":" + path
	return old, nil
}
