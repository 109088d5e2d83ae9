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

const addrVariable = "EBB_ADDR"

// A command is the client under test, as a program.
type command struct {
	batch       *process.Batch
	args        []string
	addr        string        // if it is fixed
	connections *atomic.Int64 // open, over all runs
}

// play runs the command once, against a server of its own.
func (c command) play(t *trial) error {
	s, err := startServer(cmp.Or(c.addr, "127.0.0.1:0"), t, c.connections)
	if err != nil {
		return err
	}
	addr := s.addr
	if t.closedFor > 0 && t.failures == 0 {
		s.refuse()
	}
	placeholders := strings.NewReplacer("{url}", "http://"+addr, "{addr}", addr)
	var args []string
	for _, arg := range c.args {
		args = append(args, placeholders.Replace(arg))
	}
	host, _, _ := net.SplitHostPort(addr)
	// A proxy from the environment would add its own retries, or send the requests elsewhere.
	direct := strings.TrimPrefix(cmp.Or(os.Getenv("no_proxy"), os.Getenv("NO_PROXY"))+","+host, ",")
	if strings.HasPrefix(direct, "*,") {
		direct = "*"
	}
	exit, err := c.batch.Run(t.running, args, map[string]string{"EBB_URL": "http://" + addr, addrVariable: addr, "no_proxy": direct, "NO_PROXY": direct})
	ended := t.running.Err() == nil
	t.record(func(t *trace) { t.ended, t.status, t.orphans = ended, exit.Status, exit.LeftProcesses })
	t.finish()
	if c.addr != "" && !ended {
		time.Sleep(time.Second) // a proxy may still be retrying, and must find success before the next trial begins
	}
	return cmp.Or(err, s.stop())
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
