package launch

import (
	"slices"
	"testing"
	"time"
)

func TestSecretsAreNotInherited(t *testing.T) {
	environ := []string{"PATH=/bin", "HF_TOKEN=x", "LC_ALL=C", "DOCKER_HOST=unix://d", "PATHS=x", "VIRTUAL_ENV=/v"}
	if got, want := Allowlisted(environ), []string{"PATH=/bin", "LC_ALL=C", "VIRTUAL_ENV=/v"}; !slices.Equal(got, want) {
		t.Errorf("pods get %v, want %v", got, want)
	}
	if got := ForDaemon(environ); slices.Contains(got, "HF_TOKEN=x") || !slices.Contains(got, "DOCKER_HOST=unix://d") {
		t.Errorf("the background process gets %v", got)
	}
}

func TestATokenGivesItsSettingsUntilItIsSwept(t *testing.T) {
	store := Store(t.TempDir())
	used, usedErr := store.Submit(Settings{Dir: "used"})
	unused, unusedErr := store.Submit(Settings{Dir: "unused"})
	if err := store.SetDefaults(Settings{Dir: "default"}); err != nil || usedErr != nil || unusedErr != nil {
		t.Fatal(err, usedErr, unusedErr)
	}
	expect := func(sweptBefore time.Time, want map[string]string) {
		t.Helper()
		if err := store.Sweep(sweptBefore, map[string]bool{used: true}); err != nil {
			t.Fatal(err)
		}
		for token, dir := range want {
			if settings, err := store.Settings(token); err != nil || settings.Dir != dir {
				t.Errorf("token %q gives %+v, %v; want %s", token, settings, err, dir)
			}
		}
	}
	expect(time.Now().Add(-time.Hour), map[string]string{used: "used", unused: "unused", "": "default", "./" + used: "default"})
	expect(time.Now().Add(time.Hour), map[string]string{used: "used", unused: "default"})
}
