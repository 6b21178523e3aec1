package sandbox

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// harmlessEnv are passed on without being configured.
const harmlessEnv = `PATH USER LOGNAME LANG LANGUAGE LC_ALL LC_CTYPE TZ SYSTEMROOT
	GOROOT GOFLAGS GOTOOLCHAIN GOPRIVATE GONOSUMDB GONOPROXY GOSUMDB CGO_ENABLED
	JAVA_HOME RUSTUP_HOME RUSTUP_TOOLCHAIN PYENV_ROOT PYENV_VERSION VIRTUAL_ENV CONDA_PREFIX`

func passed(names []string) (env []string) {
	for _, name := range names {
		if value, set := os.LookupEnv(name); set {
			env = append(env, name+"="+value)
		}
	}
	return env
}

// lastOfEach keeps the last value of each variable.
func lastOfEach(env []string) (kept []string) {
	seen := make(map[string]bool, len(env))
	for _, pair := range slices.Backward(env) {
		if name, _, _ := strings.Cut(pair, "="); !seen[name] {
			seen[name], kept = true, append(kept, pair)
		}
	}
	return kept
}

func (b *box) fillEnvironment(p *plan) error {
	job := p.job
	tmp := filepath.Join(b.sessionDir(job.Session), "tmp")
	if err := os.MkdirAll(tmp, 0o700); err != nil {
		return err
	}
	p.env = append([]string{
		"PATH=/usr/local/bin:/usr/bin:/bin", "HOME=" + b.host.Home, "SHELL=" + b.bash, "TERM=dumb",
		"TMPDIR=" + b.share(p, tmp, "/tmp", false), "GIT_TERMINAL_PROMPT=0", "GIT_EDITOR=true",
	}, passed(strings.Fields(harmlessEnv))...)
	if !b.can.HoldsFiles {
		if job.GitRemote {
			p.env = append(p.env, passed([]string{"SSH_AUTH_SOCK"})...)
		}
		return nil
	}
	cache := b.cacheDir(job)
	if err := os.MkdirAll(cache, 0o700); err != nil {
		return err
	}
	p.env = append(p.env, b.cacheEnvironment(job, cache, b.share(p, cache, runDir+"/cache", false))...)
	return nil
}

// cacheEnvironment points each tool at the sandbox's own lasting cache. The
// user's caches are only ever read, so that no command can poison them.
func (b *box) cacheEnvironment(job Job, host, inside string) []string {
	env := []string{
		"XDG_CACHE_HOME=" + inside,
		"GOCACHE=" + inside + "/go-build",
		"GOPATH=" + inside + "/go",
		"GOPROXY=" + b.goProxy(),
		"npm_config_cache=" + inside + "/npm",
		"npm_config_update_notifier=false",
		"GRADLE_USER_HOME=" + inside + "/gradle",
		"PLAYWRIGHT_BROWSERS_PATH=" + filepath.Join(b.host.Home, ".cache/ms-playwright"),
	}
	// These two have a single cache: the user's serves until they download.
	for dir, variable := range map[string]string{"cargo/registry": "CARGO_HOME=" + inside + "/cargo", "maven": "MAVEN_OPTS=-Dmaven.repo.local=" + inside + "/maven"} {
		if _, err := os.Lstat(filepath.Join(host, dir)); err == nil || job.Network {
			env = append(env, variable)
		}
	}
	return env
}

// goProxy puts the user's module cache, read as a proxy, before the network.
func (b *box) goProxy() string {
	remote := os.Getenv("GOPROXY")
	if remote == "" || strings.Contains(remote, "@") {
		remote = "https://proxy.golang.org,direct"
	}
	modules := cmp.Or(os.Getenv("GOMODCACHE"), filepath.Join(b.host.Home, "go/pkg/mod"))
	return "file://" + filepath.ToSlash(modules) + "/cache/download|" + remote
}
