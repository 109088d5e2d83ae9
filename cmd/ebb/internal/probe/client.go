package probe

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/ebbretry/ebb/cmd/ebb/internal/run/process"
)

// addrVariable gives the command its server's address. Each run has its own, so it also identifies the run's processes.
const addrVariable = "EBB_ADDR"

// A client is the command that is probed.
type client struct {
	batch       *process.Batch
	args        []string
	addr        string        // where every run listens, or "" for a new port each time
	connections *atomic.Int64 // how many are open, over all runs
}

// play runs the command once, against a server of its own.
func (c client) play(t *liveRun) error {
	s, err := startServer(cmp.Or(c.addr, "127.0.0.1:0"), t, c.connections)
	if err != nil {
		return err
	}
	if t.startsClosed() {
		s.refuse()
	}
	placeholders := strings.NewReplacer("{url}", "http://"+s.addr, "{addr}", s.addr)
	var args []string
	for _, arg := range c.args {
		args = append(args, placeholders.Replace(arg))
	}
	exit, err := c.batch.Run(t.running, args, variables(s.addr))
	ended := t.running.Err() == nil
	t.record(func(seen *transcript) {
		seen.ended = ended
		seen.status = exit.Status
		seen.orphans = exit.LeftProcesses
	})
	t.finish()
	if c.addr != "" && !ended {
		time.Sleep(time.Second) // a proxy may still be retrying, and must find success before the next run begins
	}
	return cmp.Or(err, s.stop())
}

// variables returns the environment variables that lead a command to the server at addr.
func variables(addr string) map[string]string {
	// A proxy from the environment would add its own retries, or send the requests elsewhere.
	host, _, _ := net.SplitHostPort(addr)
	direct := strings.TrimPrefix(cmp.Or(os.Getenv("no_proxy"), os.Getenv("NO_PROXY"))+","+host, ",")
	if strings.HasPrefix(direct, "*,") { // the star means every host only when it stands alone
		direct = "*"
	}
	return map[string]string{"EBB_URL": "http://" + addr, addrVariable: addr, "no_proxy": direct, "NO_PROXY": direct}
}

// ParseAddr reads a port, or a loopback address with a port.
func ParseAddr(text string) (string, error) {
	host, port, err := net.SplitHostPort(text)
	if err != nil {
		host, port = "", text
	}
	if host == "" || strings.EqualFold(host, "localhost") {
		host = "127.0.0.1"
	}
	if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 {
		return "", errors.New("give a port, such as 8081 or 127.0.0.1:8081")
	}
	if ip, err := netip.ParseAddr(host); err != nil || !ip.IsLoopback() {
		return "", fmt.Errorf("the probe listens only on loopback, as in 127.0.0.1:%s", port)
	}
	return net.JoinHostPort(host, port), nil
}
