package traces

import (
	"bytes"
	"net/netip"
	"slices"
	"strings"

	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/internal/route"
)

const (
	longestName = 80      // bytes
	mostNames   = 200_000 // past it, new names are all "other"
)

// Name stands for a text in Names. The zero Name is the empty text.
type Name uint32

// Names holds each text once.
type Names struct {
	texts []string
	index map[string]Name
}

// Text is the name's text: short, valid UTF-8, and with no control character.
func (n *Names) Text(name Name) string {
	if name == 0 {
		return ""
	}
	return n.texts[name-1]
}

// Intern gives the same Name to the same text.
func (n *Names) Intern(text string) Name {
	text = strings.TrimSpace(report.Printable(strings.ToValidUTF8(text[:min(len(text), longestName)], "")))
	if len(n.texts) >= mostNames && n.index[text] == 0 {
		text = "other"
	}
	if text != "" && n.index[text] == 0 {
		if n.index == nil {
			n.index = map[string]Name{}
		}
		n.texts = append(n.texts, strings.Clone(text))
		n.index[n.texts[len(n.texts)-1]] = Name(len(n.texts))
	}
	return n.index[text]
}

// nameCache saves cleaning the same text for every span.
type nameCache map[string]Name

func (c nameCache) name(names *Names, raw []byte, clean func(string) string) Name {
	name, known := c[string(raw)]
	if !known {
		name = names.Intern(clean(string(raw)))
		if len(c) < 10_000 && len(raw) < 1000 { // names that all differ must not fill the memory
			c[string(raw)] = name
		}
	}
	return name
}

var sqlVerbs = []string{
	"select", "insert", "update", "delete", "with", "merge", "replace", "call", "exec",
	"create", "alter", "drop", "set",
}

// operationName takes out what careless instrumentation puts in a span's name: a
// statement, a URL's host and query, and the ids in a path.
func operationName(text string) string {
	if i := strings.IndexAny(text, `?#'"=`); i >= 0 {
		text = text[:i]
	}
	words := strings.Fields(text)
	if len(words) > 1 && slices.Contains(sqlVerbs, strings.ToLower(words[0])) && !strings.Contains(words[1], "/") {
		return words[0]
	}
	for i, word := range words {
		if _, rest, isURL := strings.Cut(word, "://"); isURL {
			_, path, _ := strings.Cut(rest, "/")
			word = "/" + path
		}
		segments := strings.Split(word, "/")
		isPath := len(segments) > 1 && !strings.Contains(segments[0]+segments[1], ".") // and not a gRPC method
		for k, segment := range segments {
			if isID(segment) || isPath && route.IsToken(segment) {
				segments[k] = "{id}"
			}
		}
		words[i] = strings.Join(segments, "/")
	}
	return strings.Join(words, " ")
}

// isID is route.IsID for a word of a span's name, which may also be a host with its port.
func isID(segment string) bool {
	if host, _, _ := strings.Cut(segment, ":"); strings.Contains(host, ".") {
		segment = host
	}
	return route.IsID(segment)
}

// serviceName keeps only the host of a name that is a URL.
func serviceName(text string) string {
	if strings.Contains(text, "://") {
		return string(authority([]byte(text)))
	}
	return text
}

// authority is the host and port of a URL, or of a bare address.
func authority(url []byte) []byte {
	if _, rest, found := bytes.Cut(url, []byte("://")); found {
		url = rest
	}
	if i := bytes.IndexAny(url, "/?#;"); i >= 0 {
		url = url[:i]
	}
	return url[bytes.LastIndexByte(url, '@')+1:]
}

// peerName is the host of a name or an address, and is empty unless that names a service.
func peerName(address string) string {
	host, port, _ := strings.Cut(string(authority([]byte(address))), ":")
	_, err := netip.ParseAddr(host)
	isAddress := err == nil || host == "localhost" || strings.Contains(port, ":")
	if isAddress || strings.ContainsAny(host, "[=") {
		return ""
	}
	return host
}
