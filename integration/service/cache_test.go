package service_test

import (
	"os"
	"testing"

	"github.com/jail/jail/integration/harness"
)

// serveCached starts a jaild with an empty cache, which it may fill ahead of need.
func serveCached(t *testing.T, language *harness.CachedLanguage) (_ *daemon, cacheHome string) {
	t.Helper()
	cacheHome = t.TempDir()
	s := setup{profiles: map[string]string{"word": language.Profile}, env: []string{"XDG_CACHE_HOME=" + cacheHome, "JAIL_CACHE_FILL=all"}}
	return s.start(t, "serve", "--lang", "word", "--concurrency", "1"), cacheHome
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
