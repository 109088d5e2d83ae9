package cli

import (
	"io"
	"net/http"
	"os"
	"strings"
	"time"
)

// probeClient is a command to probe. It makes three attempts at a POST, with no wait, and does not retry a 429.
func probeClient() {
	client := http.Client{Timeout: 3 * time.Second}
	for range 3 {
		request, _ := http.NewRequest(http.MethodPost, os.Args[1], strings.NewReader("body-secret"))
		request.Header.Set("Authorization", "header-secret")
		response, err := client.Do(request)
		if err != nil {
			continue
		}
		_, err = io.Copy(io.Discard, response.Body)
		response.Body.Close()
		if err == nil && (response.StatusCode == http.StatusOK || response.StatusCode == http.StatusTooManyRequests) {
			return
		}
	}
	os.Exit(1)
}
