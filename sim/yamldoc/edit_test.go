package yamldoc

import (
	"cmp"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"
)

// leaves flattens a tree into each scalar's path and text, and lists the paths of the mappings.
func leaves(node *Node, path []string, into map[string]string) (mappings [][]string) {
	switch node.Kind {
	case Map:
		mappings = append(mappings, append([]string{}, path...))
		for _, f := range node.Fields {
			mappings = append(mappings, leaves(f.Value, append(path, f.Key), into)...)
		}
	case List:
		for i, item := range node.Items {
			mappings = append(mappings, leaves(item, append(path, strconv.Itoa(i)), into)...)
		}
	default:
		into[strings.Join(path, "/")] = node.Text
	}
	return mappings
}

func TestAnEditChangesOnlyItsOwnPlace(t *testing.T) {
	for _, file := range []string{
		"a: {k: old, n: 1}\nb:\n  - k: old\n  - {other: 2}\n",
		"x: &shared {k: &text old, list: [{k: *text}]}\na: *shared\nb: *shared\nc: {k: *text}\n",
		"x: &base {k: old, inner: &in {k: deep}}\ny: &more {<<: *base, n: 1}\na: {<<: [*more, *in]}\nb: {<<: *base, k: own}\n",
		"a: &list\n  - &first {k: old}\n  - *first\nb: *list\n",
		"\ufeff---\r\na:\r\n  k: |\r\n    old\r\n---\r\n",
		"---\n---\na: {k: 'no'}\n",
		`{"a": {"k": "old", "n": 1.5, "e": "\ud83d\ude00"}, "b": [{"t": true}]}`,
	} {
		roots, err := Parse([]byte(file))
		if err != nil {
			t.Fatal(err)
		}
		for _, path := range leaves(roots[0], nil, map[string]string{}) {
			const value = "new: 50%, {a} #b"
			want, got := map[string]string{}, map[string]string{}
			leaves(roots[0], nil, want)
			want[strings.Join(append(path, "k"), "/")] = value
			edited, err := Rewrite([]byte(file), []Edit{{path, "k", value}})
			if err != nil {
				t.Fatalf("%q at %q: %v", file, path, err)
			}
			again, err := Parse(edited)
			if err != nil {
				t.Fatalf("%q at %q: %v in\n%s", file, path, err, edited)
			}
			leaves(again[0], nil, got)
			if fmt.Sprint(got) != fmt.Sprint(want) {
				t.Errorf("%q at %q gave\n%s", file, path, edited)
			}
		}
	}
}

func TestRewriteKeepsComments(t *testing.T) {
	const file = "# top\n\n# first\na:\n  k: old # why\n  calls: [db, {name: api}]\nb:\n  - cache # near\nc: {k: old} # how\n"
	const want = "# top\n\n# first\na:\n  k: new # when k was old: why\n  calls: [{name: db}, {name: api}]\nb:\n  - {name: cache} # near\nc: {k: new} # when k was old: how\n"
	got, err := Rewrite([]byte(file), []Edit{{[]string{"a"}, "k", "new"}, {[]string{"a", "calls", "0"}, "name", "db"}, {[]string{"b", "0"}, "name", "cache"}, {[]string{"c"}, "k", "new"}})
	if string(got) != want {
		t.Errorf("got %v and\n%s", err, got)
	}
	if _, err := Rewrite([]byte(file), []Edit{{Path: []string{"b", "1"}, Key: "k"}}); err == nil {
		t.Error("an edit of a place that does not exist was accepted")
	}
}

func TestAnEditRemovesAKeyOrMakesItsPath(t *testing.T) {
	for _, c := range []struct {
		file string
		edit Edit
		want string
	}{
		{"a: {k: 1, b: 2}\n", Edit{[]string{"a"}, "k", ""}, "a: {b: 2}\n"},
		{"a: {b: 2}\n", Edit{[]string{"a"}, "k", ""}, "a: {b: 2}\n"},
		{"a: &x {k: 1}\nb: *x\n", Edit{[]string{"a"}, "k", ""}, "a: {}\nb: {k: 1}\n"},
		{`{"a": {"k": 1}, "b": [1.5, true, null, "2"]}`, Edit{[]string{"a"}, "k", "2"}, "\"a\":\n  \"k\": 2\n\"b\":\n  - 1.5\n  - true\n  - null\n  - \"2\"\n"},
		{"a:\n", Edit{[]string{"a", "b"}, "k", "10"}, "a:\n  b:\n    k: 10\n"},
	} {
		if got, err := Rewrite([]byte(c.file), []Edit{c.edit}); err != nil || string(got) != c.want {
			t.Errorf("%q with %v gives %q and the error %v, want %q", c.file, c.edit, got, err, c.want)
		}
	}
	_, err := Rewrite([]byte("x: &x {k: 1}\na: {<<: *x}\n"), []Edit{{[]string{"a"}, "k", ""}})
	if err == nil {
		t.Error("a key that a merge still supplies was said to be removed")
	}
}

// An edit that succeeds gives a file that parses, and has the new value in its place.
func FuzzRewrite(f *testing.F) {
	for _, tt := range readable {
		f.Add(tt.text, "a", "b", "attempts=3")
	}
	f.Add("x: &x {b: 1} # why\na: *x\n", "a", "b", "2")
	f.Add("x: &x {b: 1}\na:\n  <<: *x\n  c: 2 # why\n", "a", "GET /b", "no")
	f.Fuzz(func(t *testing.T, text, mapping, key, value string) {
		docs, err := Parse([]byte(text))
		if err != nil || len(docs) != 1 || docs[0].Kind != Map || value == "" || !utf8.ValidString(mapping+" "+key+" "+value) {
			return
		}
		if target := docs[0].Get(mapping); target != nil && target.Kind == List || mapping == "<<" || key == "<<" {
			return // no caller edits those
		}
		edited, err := Rewrite([]byte(text), []Edit{{Path: []string{mapping}, Key: key, Value: value}})
		if err != nil {
			return
		}
		after, err := Parse(edited)
		if err != nil {
			t.Fatalf("%v, in:\n%s", err, edited)
		}
		if got := after[0].Get(mapping).Get(key); got == nil || got.Text != value {
			t.Fatalf("the value is %v, in:\n%s", got, edited)
		}
		for _, field := range docs[0].Fields {
			was, is := map[string]string{}, map[string]string{}
			leaves(field.Value, nil, was)
			leaves(cmp.Or(after[0].Get(field.Key), &Node{Text: "missing"}), nil, is)
			if field.Key != mapping && !maps.Equal(was, is) {
				t.Fatalf("%q has changed, in:\n%s", field.Key, edited)
			}
		}
	})
}
