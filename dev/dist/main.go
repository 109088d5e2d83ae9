// Command dist builds the release archives, or the lab as a static site. "make dist" and "make site" run it.
package main

import (
	"archive/tar"
	"archive/zip"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

var (
	root    = flag.String("root", "..", "the checkout")
	version = flag.String("version", "devel", "the version to stamp")
	siteDir = flag.String("site", "", "write the static site to this folder of the checkout, in place of the archives")
)

type target struct{ os, arch string }

func main() {
	flag.Parse()
	log.SetFlags(0)
	if err := run(); err != nil {
		log.Fatal("dist: ", err)
	}
}

func run() error {
	if err := os.Chdir(*root); err != nil {
		return err
	}
	if *siteDir != "" {
		return site(*siteDir)
	}
	return release()
}

func release() error {
	if err := errors.Join(os.RemoveAll("dist"), os.Mkdir("dist", 0o755)); err != nil {
		return err
	}
	files, err := commonFiles()
	if err != nil {
		return err
	}
	var sums strings.Builder
	for _, system := range []string{"linux", "darwin", "windows"} {
		for _, arch := range []string{"amd64", "arm64"} {
			archive, err := target{system, arch}.build(maps.Clone(files))
			if err != nil {
				return err
			}
			data, err := os.ReadFile(archive)
			if err != nil {
				return err
			}
			fmt.Fprintf(&sums, "%x  %s\n", sha256.Sum256(data), filepath.Base(archive))
			log.Print(archive)
		}
	}
	return os.WriteFile("dist/SHA256SUMS", []byte(sums.String()), 0o644)
}

// commonFiles are in every archive, by their names there.
func commonFiles() (map[string][]byte, error) {
	files := map[string][]byte{"VERSION": []byte(*version + "\n")}
	docs, err := filepath.Glob("docs/*")
	if err != nil {
		return nil, err
	}
	for _, name := range append(docs, "README.md", "LICENSE", "CHANGELOG.md", "CONTRIBUTING.md") {
		files[name], err = os.ReadFile(name)
		if err != nil {
			return nil, err
		}
	}
	completions := map[string]string{"bash": "ebb.bash", "zsh": "_ebb", "fish": "ebb.fish", "powershell": "ebb.ps1"}
	for shell, name := range completions {
		files["completions/"+name], err = target{}.goTool("run", "./cmd/ebb", "completion", shell)
		if err != nil {
			return nil, err
		}
	}
	return files, nil
}

// goTool runs the go command for the target. The zero target is this machine.
func (t target) goTool(args ...string) ([]byte, error) {
	cmd := exec.Command("go", args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+t.os, "GOARCH="+t.arch), os.Stderr
	return cmd.Output()
}

func (t target) build(files map[string][]byte) (archive string, err error) {
	stage, err := os.MkdirTemp("", "ebb-dist")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(stage)
	name := fmt.Sprintf("ebb-%s-%s-%s", *version, t.os, t.arch)
	files["THIRD-PARTY-LICENSES.txt"], err = t.licences("./cmd/ebb")
	if err != nil {
		return "", err
	}
	if err := writeFiles(filepath.Join(stage, name), files); err != nil {
		return "", err
	}
	stamp := "-s -w -X github.com/ebbretry/ebb/cmd/ebb/internal/cli.version=" + *version
	_, err = t.goTool("build", "-trimpath", "-ldflags", stamp, "-o", filepath.Join(stage, name), "./cmd/ebb")
	if err != nil {
		return "", err
	}

	archive, pack := "dist/"+name+".tar.gz", packTar
	if t.os == "windows" {
		archive, pack = "dist/"+name+".zip", packZip
	}
	out, err := os.Create(archive)
	if err != nil {
		return "", err
	}
	return archive, errors.Join(pack(out, stage), out.Close())
}

func writeFiles(dir string, files map[string][]byte) error {
	for path, data := range files {
		path = filepath.Join(dir, path)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, data, 0o644)); err != nil {
			return err
		}
	}
	return nil
}

func packTar(out io.Writer, dir string) error {
	compressed := gzip.NewWriter(out)
	archive := tar.NewWriter(compressed)
	return errors.Join(archive.AddFS(os.DirFS(dir)), archive.Close(), compressed.Close())
}

func packZip(out io.Writer, dir string) error {
	archive := zip.NewWriter(out)
	return errors.Join(archive.AddFS(os.DirFS(dir)), archive.Close())
}

// licences gathers those of everything in the program of that folder: Go, the modules, and uPlot.
func (t target) licences(program string) ([]byte, error) {
	const moduleAndDir = "{{with .Module}}{{.Path}} {{.Version}}\t{{.Dir}}{{end}}"
	modules, err := t.goTool("list", "-C", program, "-deps", "-f", moduleAndDir)
	if err != nil {
		return nil, err
	}
	goRoot, err := t.goTool("env", "GOROOT")
	if err != nil {
		return nil, err
	}
	dirs := map[string]string{
		"Go":    strings.TrimSpace(string(goRoot)),
		"uPlot": "cmd/ebb/internal/page/web/third_party/uplot",
	}
	for line := range strings.Lines(string(modules)) {
		module, dir, ok := strings.Cut(strings.TrimSpace(line), "\t")
		if ok && !strings.HasPrefix(module, "github.com/ebbretry/ebb") {
			dirs[module] = dir
		}
	}
	var text []byte
	for _, name := range slices.Sorted(maps.Keys(dirs)) {
		paths, _ := filepath.Glob(filepath.Join(dirs[name], "LICEN[CS]E*"))
		if len(paths) == 0 {
			return nil, fmt.Errorf("%s has no licence file in %s", name, dirs[name])
		}
		for _, path := range paths {
			licence, err := os.ReadFile(path)
			if err != nil {
				return nil, err
			}
			text = fmt.Appendf(text, "==== %s ====\n\n%s\n", name, licence)
		}
	}
	return text, nil
}
