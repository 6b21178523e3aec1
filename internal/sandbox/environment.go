package sandbox

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"elfbot/internal/hostfile"
)

// harmlessEnv are passed on without being configured.
const harmlessEnv = `USER LOGNAME LANG LANGUAGE LC_ALL LC_CTYPE TZ
	GIT_AUTHOR_NAME GIT_AUTHOR_EMAIL GIT_COMMITTER_NAME GIT_COMMITTER_EMAIL
	GOFLAGS GOTOOLCHAIN GOPRIVATE GONOSUMDB GONOPROXY GOSUMDB CGO_ENABLED`

// programEnv say where the host's programs are.
const programEnv = `PATH SYSTEMROOT GOROOT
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
	tmp := b.sessionTmp(job.Session)
	if err := os.MkdirAll(tmp, 0o700); err != nil {
		return err
	}
	p.env = append([]string{
		"HOME=" + b.host.Home, "TERM=dumb",
		"TMPDIR=" + b.share(p, tmp, "/tmp", false), "GIT_TERMINAL_PROMPT=0", "GIT_EDITOR=true",
	}, passed(strings.Fields(harmlessEnv))...)
	if !b.can.ownPrograms {
		p.env = slices.Concat(p.env, []string{"PATH=/usr/local/bin:/usr/bin:/bin", "SHELL=" + b.bash}, passed(strings.Fields(programEnv)))
	}
	if !b.can.HoldsFiles {
		if job.GitRemote {
			p.env = append(p.env, passed([]string{"SSH_AUTH_SOCK"})...)
		}
		return nil
	}
	if os.Geteuid() == 0 {
		// As root, tar would fail on trying to give files away.
		p.env = append(p.env, "TAR_OPTIONS=--no-same-owner")
	}
	cache := b.cacheDir(job)
	p.after = append(p.after, b.useCache(cache))
	if err := os.MkdirAll(cache, 0o700); err != nil {
		return err
	}
	p.env = append(p.env, b.cacheEnvironment(job, cache, b.share(p, cache, cacheInside, false))...)
	return nil
}

// cacheEnvironment points each tool at the sandbox's own lasting cache. The
// user's caches are only ever read, so that no command can poison them.
func (b *box) cacheEnvironment(job Job, host, inside string) []string {
	env := []string{
		"XDG_CACHE_HOME=" + inside,
		"GOCACHE=" + inside + "/go-build",
		"GOPATH=" + inside + "/go",
		"npm_config_cache=" + inside + "/npm",
		"npm_config_update_notifier=false",
		"GRADLE_USER_HOME=" + inside + "/gradle",
		"PLAYWRIGHT_BROWSERS_PATH=" + filepath.Join(b.host.Home, ".cache/ms-playwright"),
	}
	// These tools have a single cache: the user's serves until they download.
	downloaded := func(dir string) bool { return job.Network || hostfile.Exists(filepath.Join(host, dir)) }
	if downloaded("cargo/registry") {
		env = append(env, "CARGO_HOME="+inside+"/cargo")
	}
	if downloaded("maven") {
		env = append(env, "MAVEN_OPTS=-Dmaven.repo.local="+inside+"/maven")
	}
	modules := cmp.Or(os.Getenv("GOMODCACHE"), filepath.Join(b.host.Home, "go/pkg/mod"))
	switch proxy := os.Getenv("GOPROXY"); {
	case job.Network && proxy != "" && !strings.Contains(proxy, "@"):
		env = append(env, "GOPROXY="+proxy)
	case job.Network || b.can.ownPrograms:
	case downloaded("go/pkg/mod"):
		env = append(env, "GOPROXY=file://"+filepath.ToSlash(modules)+"/cache/download")
	default:
		env = append(env, "GOMODCACHE="+modules)
	}
	return env
}
