// Command vcsim serves govmomi's vCenter simulator on loopback, and beside it a control
// endpoint through which a test plays the outside world.
package main

import (
	"context"
	"crypto/tls"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"net/url"
	"sync"

	"github.com/vmware/govmomi"
	_ "github.com/vmware/govmomi/pbm/simulator"
	"github.com/vmware/govmomi/simulator"
	_ "github.com/vmware/govmomi/vapi/cluster/simulator"
	_ "github.com/vmware/govmomi/vapi/simulator"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
)

// The client under test. Others, the control endpoint's own included, get the plain simulator.
const agent = "k8s-capv-useragent"

var user = url.UserPassword("capv", "s3cret<&>")

type world struct {
	registry *simulator.Registry
	admin    *govmomi.Client

	mu       sync.Mutex
	switches map[string]bool
	failing  map[string]bool
	calls    map[string]int
	clones   map[string]types.VirtualMachineCloneSpec
	requests map[string][]string
	lost     []string
	rest     int
	leases   int
	tasks    int
}

func main() {
	version := flag.String("version", "8.0.3", "the version of vCenter to report")
	pair := flag.String("certificate", "", "a file with a certificate and its key, in place of a self-signed one")
	flag.Parse()

	model := simulator.VPX()
	model.ServiceContent.About.Version = *version
	model.OpaqueNetwork = 1
	must(model.Create())
	model.Service.TLS = new(tls.Config)
	if *pair != "" {
		certificate, err := tls.LoadX509KeyPair(*pair, *pair)
		must(err)
		model.Service.TLS.Certificates = []tls.Certificate{certificate}
	}
	model.Service.RegisterEndpoints = true
	model.Service.Listen = &url.URL{Host: "127.0.0.1:0", User: user}

	w := &world{
		registry: model.Map(),
		switches: map[string]bool{},
		failing:  map[string]bool{},
		calls:    map[string]int{},
		clones:   map[string]types.VirtualMachineCloneSpec{},
		requests: map[string][]string{},
	}
	w.registry.Handler = w.intercept
	server := model.Service.NewServer()
	server.Config.Handler = w.front(server.Config.Handler)
	admin, err := govmomi.NewClient(context.Background(), server.URL, true)
	must(err)
	w.admin = admin

	control, err := net.Listen("tcp", "127.0.0.1:0")
	must(err)
	certificate := server.Certificate()
	fmt.Println("serving", server.URL.Host, control.Addr(),
		soap.ThumbprintSHA1(certificate), soap.ThumbprintSHA256(certificate))
	must(http.Serve(control, w))
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func (w *world) locked(f func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	f()
}

func (w *world) on(name string) (on bool) {
	w.locked(func() { on = w.switches[name] })
	return on
}
