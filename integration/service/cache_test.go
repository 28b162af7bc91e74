package service_test

import (
	"os"
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
)

// cachedSetup lets jaild fill ahead of need.
func cachedSetup(language *harness.CachedLanguage, cacheHome string) setup {
	return setup{profiles: map[string]string{"word": language.Profile}, env: []string{"XDG_CACHE_HOME=" + cacheHome, "JAIL_CACHE_FILL=all"}}
}

// serveCached starts a jaild with an empty cache.
func serveCached(t *testing.T, language *harness.CachedLanguage) (_ *daemon, cacheHome string) {
	t.Helper()
	cacheHome = t.TempDir()
	return cachedSetup(language, cacheHome).start(t, "serve", "--lang", "word", "--concurrency", "1"), cacheHome
}

// usesCache wants the right result for a source of a harness.CachedLanguage.
func (d *daemon) usesCache(t *testing.T, version, name string) bool {
	t.Helper()
	a := d.post(t, "/v1/execute", object{"language": "word", "code": name}).want(t, 200, "status", "ok", "stdout", version+" "+name+"\n")
	fill, _ := a.at("compile_output").(string)
	return fill != ""
}

func TestNoRequestWaitsForAnOptionalFill(t *testing.T) {
	t.Parallel()
	language := harness.NewCachedLanguage(t, true)
	release := language.Hold("usual")
	d, cacheHome := serveCached(t, language)
	harness.AwaitFill(t, cacheHome)
	if d.usesCache(t, "v1", "usual") || d.usesCache(t, "v1", "rare") {
		t.Error("a request used the cache while the first fill was under way")
	}
	release()
	harness.Eventually(t, "both names are filled", func() bool { return len(harness.Layers(cacheHome)) == 2 })
	if !d.usesCache(t, "v1", "usual") || !d.usesCache(t, "v1", "rare") {
		t.Error("a request did not use the cache")
	}
}

func TestAFillDelaysNeitherARequiredOneNorTheEnd(t *testing.T) {
	t.Parallel()
	language := harness.NewCachedLanguage(t, false)
	language.Hold("usual")
	d, cacheHome := serveCached(t, language)
	harness.AwaitFill(t, cacheHome)
	if !d.usesCache(t, "v1", "rare") {
		t.Error("the request did not use the cache")
	}
	d.stop(t)
}

func TestL9AFillGivesUpItsMemoryToAJob(t *testing.T) {
	harness.SkipInVM(t)
	tracker := harness.NewTracker(t)
	tracker.LimitMemory(1 << 30) // which has no room for both
	language, cacheHome := harness.NewCachedLanguage(t, true), t.TempDir()
	release := language.Hold("usual")
	cmd := cachedSetup(language, cacheHome).command(t, "serve", "--lang", "word", "--cgroup-parent", ".")
	tracker.Enter(cmd)
	d := startDaemon(t, cmd)
	harness.AwaitFill(t, cacheHome)
	if d.usesCache(t, "v1", "usual") {
		t.Error("the request used the cache while the first fill was under way")
	}
	release()
	harness.Eventually(t, "the layer is filled", func() bool { return len(harness.Layers(cacheHome)) == 1 })
	if fills := strings.Count(d.log(), "filling the cache"); fills != 2 {
		t.Errorf("want a fill that is stopped and one that ends, got %d", fills)
	}
	d.stop(t)
	tracker.PruneAll()
}

func TestTheCacheRecoversWhileTheServiceRuns(t *testing.T) {
	t.Parallel()
	for _, optional := range []bool{false, true} {
		language := harness.NewCachedLanguage(t, optional)
		d, cacheHome := serveCached(t, language)
		recovers := func(version string) {
			t.Helper()
			harness.Eventually(t, "the cache is used", func() bool { return d.usesCache(t, version, "usual") })
		}
		recovers("v1")
		harness.WriteFile(t, harness.Layers(cacheHome)[0], "usual", "wrong\n")
		recovers("v1")
		harness.NoError(t, os.RemoveAll(cacheHome+"/jail"))
		recovers("v1")
		language.Upgrade("v2")
		recovers("v2")
	}
}

func TestABadCacheSettingIsRefused(t *testing.T) {
	t.Parallel()
	launch(t, setup{env: []string{"JAIL_CACHE_SIZE=lots"}}.command(t, "serve")).refuses(t, "JAIL_CACHE_SIZE")
}
