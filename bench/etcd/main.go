// Command etcd is the benchmark's etcd. On the test kit's older one, the API
// server serves no streaming list and no consistent list from its cache.
package main

import (
	"os"

	"go.etcd.io/etcd/server/v3/etcdmain"
)

func main() {
	etcdmain.Main(os.Args)
}
