package browser

import (
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
)

// site is what "make site" builds, in a folder of a plain web host.
type site struct {
	url, dir string
	// strays counts the requests that do more than fetch a file.
	strays atomic.Int64
}

var builtSite = sync.OnceValues(func() (*site, error) {
	root, err := os.MkdirTemp("", "ebb-site")
	if err != nil {
		return nil, err
	}
	s, files := &site{dir: filepath.Join(root, "lab")}, http.FileServer(http.Dir(root))
	host := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet || r.URL.RawQuery != "" {
			s.strays.Add(1)
		}
		files.ServeHTTP(w, r)
	}))
	s.url, cleanups = host.URL+"/lab/", append(cleanups, host.Close, func() { os.RemoveAll(root) })
	if out, err := exec.Command("go", "run", "../dist", "-root", "../..", "-site", s.dir).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%w: %s", err, out)
	}
	return s, nil
})

func needSite(t *testing.T) *site {
	s, err := builtSite()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { equal(t, "requests that sent something", s.strays.Load(), 0) })
	return s
}

func newSitePage(t *testing.T) *page {
	p, s := newPage(t), needSite(t)
	p.home = func() (string, error) { return s.url, nil }
	return p
}

func TestSiteIsSmall(t *testing.T) {
	var size int
	files := os.DirFS(needSite(t).dir)
	err := fs.WalkDir(files, ".", func(name string, _ fs.DirEntry, err error) error {
		data, _ := fs.ReadFile(files, name) // a folder counts for nothing
		size += len(data)
		return err
	})
	if err != nil || size > 4e6 {
		t.Errorf("the site has %d bytes; error %v", size, err)
	}
}

func TestSiteHasTheCommandsFigures(t *testing.T) {
	p := newSitePage(t)
	p.opensKeptLinks()
	p.importsTraces()
}

func TestSiteAnswersDuringARun(t *testing.T) {
	p := newSitePage(t)
	p.visit("#v1/storm?runs=1&capacity=5000")
	p.enter("clients", "100000")
	p.enter("runs", "1000")
	const working = `$(".working").checkVisibility() && /[1-9]\d*% done/.test($(".working").textContent)`
	p.until(working)
	p.enter("policy", "base=200ms attempts=9")
	p.until(`$$(".waits i").length === 8 && ` + working)
	p.click("Stop")
	p.shows(".status .fault", "Stopped")
	p.set("clients", "40", "runs", "2")
	p.agreesWithItsCommand("--clients 40")
}

// What reports the progress also checks the time and the memory.
func TestSiteWatchesASingleLongRun(t *testing.T) {
	p := newSitePage(t)
	p.visit("#v1/storm?runs=1")
	equal(t, "the first word from the run",
		eval[string](p, `import("./lab/web/api.js").then(({call}) => new Promise((resolve) => {
		const settings = [["slots", "1e8"], ["runs", "1"], ["rule", "exponential"]], stop = new AbortController();
		call("run", {study: "stability", settings}, stop.signal, (done) => (resolve(done + " done"), stop.abort())).then(() => resolve("its result"), (fault) => resolve(fault.message));
	}))`), "0 done")
}
