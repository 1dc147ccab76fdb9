package source

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"io"
	"net/http"
	"net/http/cgi" //nolint:gosec // It serves only this test.
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

type gitRepository struct {
	t   *testing.T
	dir string
}

var isolatedGit = []string{"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1"}

func (r gitRepository) git(args ...string) string {
	r.t.Helper()
	options := []string{"-C", r.dir, "-c", "user.name=Test", "-c", "user.email=test@example.test"}
	cmd := exec.CommandContext(r.t.Context(), "git", append(options, args...)...) //nolint:gosec // Fixed arguments.
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH")}, isolatedGit...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		r.t.Fatalf("git %v: %v\n%s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

func (r gitRepository) commit(files map[string]string) string {
	r.t.Helper()
	writeFiles(r.t, r.dir, files)
	r.git("add", ".")
	r.git("commit", "-m", "Change")
	return r.git("rev-parse", "HEAD")
}

func serveGit(t *testing.T) (gitRepository, *server, string, http.Handler) {
	t.Helper()
	program, err := exec.LookPath("git")
	if err != nil {
		t.Skip("needs git, for git http-backend")
	}
	r := gitRepository{t, t.TempDir()}
	r.git("init", "-b", "main")
	r.git("config", "uploadpack.allowReachableSHA1InWant", "true")
	handler := &cgi.Handler{Path: program, Args: []string{"http-backend"}, Stderr: io.Discard,
		Env: append([]string{"GIT_PROJECT_ROOT=" + filepath.Dir(r.dir), "GIT_HTTP_EXPORT_ALL=1"}, isolatedGit...)}
	s := startServer(t, handler)
	return r, s, "git+" + s.URL + "/" + filepath.Base(r.dir) + "/.git", handler
}

func startGitRepository(t *testing.T, files map[string]string) (*server, string, http.Handler) {
	t.Helper()
	r, s, url, handler := serveGit(t)
	r.commit(inFolder("channels", files))
	return s, url, handler
}

func TestGitRefsAndPaths(t *testing.T) {
	r, server, url, _ := serveGit(t)
	open := func(url, ref, path string) Source {
		return mustNew(t, Spec{URL: url, Ref: ref, Path: path, Secret: server.login()})
	}
	_, err := list(t, open(url, "", ""))
	wantError(t, err, nil, "the repository is empty")

	first := r.commit(inFolder("deploy/x", layout))
	r.git("branch", "old")
	r.git("tag", "light")
	r.git("tag", "-a", "-m", "Annotated", "annotated")
	following := open(url, "main", "deploy/x")
	before := mustList(t, following).Revision
	r.commit(map[string]string{"deploy/x/stable": "manifests: [{version: 1.0.0}]"})
	if listing := mustList(t, following); listing.Revision == before || len(listing.Channels["stable"]) != 1 {
		t.Errorf("the new commit was missed: %+v", listing)
	}
	for _, ref := range []string{"old", "refs/heads/old", "light", "annotated", first} {
		checkServesLayout(t, open(url, ref, "deploy/x"), true)
	}
	checkServesLayout(t, open(url+"?ref=old&path=deploy/x", "", ""), true)

	_, err = list(t, open(url, "absent", ""))
	wantError(t, err, nil, `no branch or tag "absent"`)
	_, err = list(t, open(url, strings.Repeat("1", 40), ""))
	wantError(t, err, nil, "does not give out the commit")
	_, err = list(t, open(url, "", "absent"))
	wantError(t, err, ErrInvalid, "no folder absent")
	server.answerWith(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<html>"+password) })
	_, err = list(t, following)
	wantError(t, err, nil, "not that of a Git server")
}

func TestGitLeavesHistoryBehind(t *testing.T) {
	r, server, url, _ := serveGit(t)
	r.commit(with(layout, "huge", ""))
	must(t, os.Truncate(filepath.Join(r.dir, "huge"), maxUnpackedBytes+1))
	r.commit(nil)
	s := mustNew(t, Spec{URL: url, Secret: server.login()})
	_, err := list(t, s)
	wantError(t, err, ErrInvalid, "unpacks to more than 256 MiB")
	r.commit(map[string]string{"huge": ""})
	checkServesLayout(t, s, true)
}

func TestADeltaCountsAsWhatItProduces(t *testing.T) {
	const refDelta = 7 << 4
	delta := binary.AppendUvarint([]byte{1}, 1<<40)
	pack := bytes.NewBufferString("PACK\x00\x00\x00\x02\x00\x00\x00\x01")
	pack.WriteByte(byte(refDelta | len(delta)&0xf))
	pack.Write(make([]byte, 20))
	zipper := zlib.NewWriter(pack)
	_, err := zipper.Write(delta)
	must(t, err)
	must(t, zipper.Close())
	wantError(t, checkPackSize(pack.Bytes()), ErrInvalid, "unpacks to more than")
}
