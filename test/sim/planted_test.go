//go:build planted

package sim

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// The rarest plant is caught by about one seed in 30.
const seedsPerPlant = 1000

func TestPlantedFaultsAreCaught(t *testing.T) {
	binary := buildWithPlants(t)
	simulate := func(plant, workload string, first, seeds int) (string, error) {
		cmd := exec.CommandContext(t.Context(), binary, "-test.run=TestCluster", "-workload="+workload,
			fmt.Sprint("-seed=", first), fmt.Sprint("-seeds=", seeds))
		cmd.Env = append(os.Environ(), "KLAMM_PLANT="+plant)
		out, err := cmd.CombinedOutput()
		return string(out), err
	}
	if out, err := simulate("", "", 1, 20); err != nil {
		t.Fatalf("with no fault switched on: %v\n%s", err, out)
	}
	verdict := regexp.MustCompile(`seed (\d+): ([a-z ]+): .*`)
	for workload, faults := range plants() {
		for _, p := range faults {
			t.Run(p.name, func(t *testing.T) {
				// A run may also fail of a side effect, which does not count.
				for next := 1; next <= seedsPerPlant; next++ {
					out, err := simulate(p.name, workload, next, seedsPerPlant+1-next)
					found := verdict.FindStringSubmatch(out)
					if found == nil {
						t.Fatalf("no violation (%v):\n%s", err, out)
					}
					if t.Log(found[0]); slices.Contains(p.caughtAs, violation(found[2])) {
						return
					}
					next, _ = strconv.Atoi(found[1])
				}
				t.Errorf("it was not caught as any of %q", p.caughtAs)
			})
		}
	}
}

func buildWithPlants(t *testing.T) (binary string) {
	must := func(err error) {
		if t.Helper(); err != nil {
			t.Fatal(err)
		}
	}
	internal, err := filepath.Abs("../../internal")
	must(err)
	sources := map[string]string{}
	for _, p := range slices.Concat(slices.Collect(maps.Values(plants()))...) {
		path := filepath.Join(internal, p.file)
		if sources[path] == "" {
			source, err := os.ReadFile(path)
			must(err)
			sources[path] = string(source)
		}
		if n := strings.Count(sources[path], p.after+"\n"); n != 1 {
			t.Fatalf("%q no longer applies: %s has %q %d times", p.name, p.file, p.after, n)
		}
		sources[path] = strings.Replace(sources[path], p.after+"\n", fmt.Sprintf("%s\nif planted == %q { %s }\n", p.after, p.name, p.code), 1)
		pkg := filepath.Dir(p.file)
		sources[filepath.Join(internal, pkg, "planted.go")] = "package " + pkg + `; import "os"; var planted = os.Getenv("KLAMM_PLANT")`
	}

	dir, copies := t.TempDir(), map[string]string{}
	for path, source := range sources {
		copies[path] = filepath.Join(dir, fmt.Sprint(len(copies), ".go"))
		must(os.WriteFile(copies[path], []byte(source), 0o600))
	}
	overlay, err := json.Marshal(struct{ Replace map[string]string }{copies})
	must(err)
	overlayFile, binary := filepath.Join(dir, "overlay.json"), filepath.Join(dir, "sim.test")
	must(os.WriteFile(overlayFile, overlay, 0o600))
	if out, err := exec.CommandContext(t.Context(), "go", "test", "-c", "-vet=off", "-overlay", overlayFile, "-o", binary).CombinedOutput(); err != nil {
		t.Fatalf("the patched product does not build: %v\n%s", err, out)
	}
	return binary
}
