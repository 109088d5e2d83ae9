// Package transport runs ebbhttp.Transport under real SDKs, and over golang.org/x/net's HTTP/2 transport.
package transport

import (
	"bytes"
	"context"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsretry "github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/ebbhttp"
)

// A mock is a server on loopback that keeps the headers of its requests.
type mock struct {
	*httptest.Server
	mu      sync.Mutex
	headers []http.Header
}

// serve gives the handler the number of each request, from 1.
func serve(t *testing.T, handler func(n int, w http.ResponseWriter, r *http.Request)) *mock {
	m := new(mock)
	m.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		m.mu.Lock()
		m.headers = append(m.headers, r.Header.Clone())
		n := len(m.headers)
		m.mu.Unlock()
		handler(n, w, r)
	}))
	t.Cleanup(m.Close)
	return m
}

func (m *mock) requests() []http.Header {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.headers)
}

func withEbb() *http.Client {
	return &http.Client{Transport: &ebbhttp.Transport{Policy: ebb.Policy{Base: time.Millisecond}}}
}

// An sdk says how to make an SDK's client. With its retries on, it makes three attempts.
type sdk struct {
	url     string
	client  *http.Client
	retries bool
}

func (s sdk) openAI() *openai.Client {
	options := []option.RequestOption{
		option.WithBaseURL(s.url), option.WithAPIKey("test"), option.WithHTTPClient(s.client),
	}
	if !s.retries {
		options = append(options, option.WithMaxRetries(0))
	}
	client := openai.NewClient(options...)
	return &client
}

func (s sdk) s3() *s3.Client {
	options := s3.Options{
		BaseEndpoint: &s.url, UsePathStyle: true, Region: "test", HTTPClient: s.client, Retryer: aws.NopRetryer{},
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			return aws.Credentials{AccessKeyID: "test", SecretAccessKey: "test"}, nil
		}),
	}
	if s.retries {
		options.Retryer = awsretry.NewStandard(func(o *awsretry.StandardOptions) { o.MaxBackoff = time.Millisecond })
	}
	return s3.New(options)
}

func listModels(ctx context.Context, s sdk) error {
	_, err := s.openAI().Models.List(ctx)
	return err
}

func chat(ctx context.Context, s sdk) error {
	params := openai.ChatCompletionNewParams{
		Model: "test", Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage("hi")},
	}
	_, err := s.openAI().Chat.Completions.New(ctx, params)
	return err
}

func getObject(ctx context.Context, s sdk) error {
	_, err := s.s3().GetObject(ctx, &s3.GetObjectInput{Bucket: new("bucket"), Key: new("key")})
	return err
}

func putObject(ctx context.Context, s sdk) error {
	_, err := s.s3().PutObject(ctx, &s3.PutObjectInput{
		Bucket: new("bucket"), Key: new("key"), Body: strings.NewReader("text"),
	})
	return err
}

func startUpload(ctx context.Context, s sdk) error {
	_, err := s.s3().CreateMultipartUpload(ctx, &s3.CreateMultipartUploadInput{Bucket: new("bucket"), Key: new("key")})
	return err
}

// Only the SDK's first attempt gets ebb's retries, so three attempts of each make five requests, and not nine.
func TestRetriesDoNotMultiplyUnderAnSDK(t *testing.T) {
	for _, test := range []struct {
		name          string
		call          func(context.Context, sdk) error
		status        int
		both, ebbOnly int // the requests that the server gets
	}{
		{"openai-go, a read", listModels, 503, 5, 3},
		{"openai-go, a write that is refused", chat, 429, 5, 3},
		{"openai-go, a write that may have happened", chat, 500, 3, 1},
		{"AWS, a read", getObject, 503, 5, 3},
		{"AWS, a write that may have happened", startUpload, 500, 3, 1},
		{"AWS, a body, for which it sets no GetBody", putObject, 503, 3, 1},
	} {
		t.Run(test.name, func(t *testing.T) {
			requests := func(client *http.Client, retries bool) int {
				server := serve(t, func(_ int, w http.ResponseWriter, _ *http.Request) {
					w.Header().Set("Retry-After-Ms", "1")
					w.WriteHeader(test.status)
				})
				if test.call(t.Context(), sdk{server.URL, client, retries}) == nil {
					t.Error("the call succeeded")
				}
				return len(server.requests())
			}
			got := []int{requests(new(http.Client), true), requests(withEbb(), true), requests(withEbb(), false)}
			if want := []int{3, test.both, test.ebbOnly}; !slices.Equal(got, want) {
				t.Errorf("the SDK's retries, both, and ebb's made %v requests, want %v", got, want)
			}
		})
	}
}

func TestADownloadResumesWithTheRangeThatAWSSigned(t *testing.T) {
	object := make([]byte, 100_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(object)
	const wanted = "bytes=1000-89999"
	server := serve(t, func(n int, w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Etag", `"1"`)
		if n > 1 {
			http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(object))
			return
		}
		w.Header().Set("Content-Range", "bytes 1000-89999/100000")
		w.Header().Set("Content-Length", "89000")
		w.WriteHeader(http.StatusPartialContent)
		_, _ = w.Write(object[1000:50_000])
	})
	input := &s3.GetObjectInput{Bucket: new("bucket"), Key: new("key"), Range: new(wanted)}
	output, err := sdk{server.URL, withEbb(), true}.s3().GetObject(t.Context(), input)
	if err != nil {
		t.Fatal(err)
	}
	defer output.Body.Close()
	if got, err := io.ReadAll(output.Body); err != nil || !bytes.Equal(got, object[1000:90_000]) {
		t.Errorf("read %d bytes, and %v", len(got), err)
	}
	for _, header := range server.requests() {
		if header.Get("Range") != wanted || !strings.Contains(header.Get("Authorization"), ";range") {
			t.Errorf("a request had the Range %q, signed by %q", header.Get("Range"), header.Get("Authorization"))
		}
	}
}
