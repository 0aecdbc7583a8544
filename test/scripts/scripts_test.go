//go:build unix

package scripts

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	_ "github.com/klamm-io/klamm/internal/cli" // so that a change to the command voids a cached result
	"github.com/klamm-io/klamm/internal/cli/tools"
	"github.com/klamm-io/klamm/test/harness"
)

// freePorts is how many ports a script has, as $PORT1 and so on.
const freePorts = 8

func TestScripts(t *testing.T) {
	bin := t.TempDir()
	klamm, err := harness.BuildKlamm(t.Context(), bin)
	if err != nil {
		t.Fatal(err)
	}
	for _, tool := range tools.All() {
		for _, name := range []string{tool.Name, tool.Name + ".sh"} {
			if err := os.Symlink(klamm, filepath.Join(bin, name)); err != nil {
				t.Fatal(err)
			}
		}
	}
	root, err := harness.Root()
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		Cmds:                commands(klamm),
		Setup: func(env *testscript.Env) error {
			env.Setenv("PATH", bin+string(os.PathListSeparator)+env.Getenv("PATH"))
			env.Setenv("HOME", filepath.Join(env.WorkDir, "home"))
			env.Setenv("REPO", root)
			env.Values[serversKey{}] = &servers{}
			for taken := map[int]bool{}; len(taken) < freePorts; {
				port, err := harness.FreePort()
				if err != nil {
					return err
				}
				if !taken[port] {
					taken[port] = true
					env.Setenv("PORT"+strconv.Itoa(len(taken)), strconv.Itoa(port))
				}
			}
			return nil
		},
	})
}
