package main

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"

	"github.com/vmware/govmomi/crypto"
	"github.com/vmware/govmomi/find"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

type order struct {
	Name, VMGroup, HostGroup string
	Kind, File               string
	Segment, UUID            string
	Category                 string
	Addresses, Objects       []string
	On                       bool
}

func (w *world) ServeHTTP(out http.ResponseWriter, r *http.Request) {
	var o order
	var response any
	err := json.NewDecoder(r.Body).Decode(&o)
	if err == nil {
		response, err = w.obey(r.Context(), r.URL.Path[1:], o)
	}
	if err != nil {
		http.Error(out, err.Error(), http.StatusBadRequest)
		return
	}
	_ = json.NewEncoder(out).Encode(response)
}

func (w *world) obey(ctx context.Context, verb string, o order) (response any, err error) {
	finder := find.NewFinder(w.admin.Client)
	switch verb {
	case "switch":
		w.locked(func() { w.switches[o.Name] = o.On })
	case "fail":
		w.locked(func() { w.failing[o.Name] = true })
	case "calls":
		w.locked(func() { response = maps.Clone(w.calls) })
	case "deleted":
		w.locked(func() { response = append([]string{}, w.lost...) })
	case "requests":
		w.locked(func() { response = append([]string{}, w.requests[o.Name]...) })
	case "tag":
		return w.tag(ctx, o)
	case "provider":
		return nil, crypto.NewManagerKmip(w.admin.Client).RegisterKmsCluster(ctx, o.Name, types.KmipClusterInfoKmsManagementTypeUnknown)
	case "vms":
		return w.vms(), nil
	case "sessions":
		keys, err := w.sessions(ctx)
		w.locked(func() { response = []int{len(keys), w.rest} })
		return response, err
	case "expire":
		keys, err := w.sessions(ctx)
		if err != nil {
			return nil, err
		}
		return nil, w.admin.SessionManager.TerminateSession(ctx, keys)
	case "create":
		return nil, create(ctx, finder, o)
	case "segment":
		return nil, w.segment(ctx, o)
	case "paths":
		return w.paths(ctx)
	case "rule":
		return nil, rule(ctx, finder, o)
	default:
		return nil, w.handle(ctx, finder, verb, o)
	}
	return response, nil
}

// handle does something to one VM.
func (w *world) handle(ctx context.Context, finder *find.Finder, verb string, o order) error {
	datacenter, err := finder.DefaultDatacenter(ctx)
	if err != nil {
		return err
	}
	vm, err := finder.SetDatacenter(datacenter).VirtualMachine(ctx, o.Name)
	if err != nil {
		return err
	}
	switch verb {
	case "address":
		simulated := w.registry.Get(vm.Reference()).(*simulator.VirtualMachine)
		w.context().WithLock(simulated, func() { boot(simulated, o.Addresses) })
		return nil
	case "attach":
		return attach(ctx, vm, o)
	case "snapshot":
		return done(vm.CreateSnapshot(ctx, "base", "", false, false))
	case "off":
		return done(vm.PowerOff(ctx))
	case "destroy":
		_ = done(vm.PowerOff(ctx)) // It may be off already.
		return done(vm.Destroy(ctx))
	}
	return fmt.Errorf("there is no order %q", verb)
}

func (w *world) sessions(ctx context.Context) (keys []string, err error) {
	var manager mo.SessionManager
	err = w.admin.RetrieveOne(ctx, *w.admin.ServiceContent.SessionManager, []string{"sessionList"}, &manager)
	for _, session := range manager.SessionList {
		if session.UserAgent == agent {
			keys = append(keys, session.Key)
		}
	}
	return keys, err
}

func rule(ctx context.Context, finder *find.Finder, o order) error {
	cluster, err := finder.ClusterComputeResource(ctx, "/DC0/host/DC0_C0")
	if err != nil {
		return err
	}
	hosts, err := cluster.Hosts(ctx)
	if err != nil {
		return err
	}
	add := types.ArrayUpdateSpec{Operation: types.ArrayUpdateOperationAdd}
	return done(cluster.Reconfigure(ctx, &types.ClusterConfigSpecEx{
		GroupSpec: []types.ClusterGroupSpec{
			{ArrayUpdateSpec: add, Info: &types.ClusterVmGroup{ClusterGroupInfo: types.ClusterGroupInfo{Name: o.VMGroup}}},
			{ArrayUpdateSpec: add, Info: &types.ClusterHostGroup{
				ClusterGroupInfo: types.ClusterGroupInfo{Name: o.HostGroup},
				Host:             []types.ManagedObjectReference{hosts[0].Reference(), hosts[1].Reference()},
			}},
		},
		RulesSpec: []types.ClusterRuleSpec{{ArrayUpdateSpec: add, Info: &types.ClusterVmHostRuleInfo{
			ClusterRuleInfo: types.ClusterRuleInfo{Name: o.VMGroup, Enabled: &o.On},
			VmGroupName:     o.VMGroup, AffineHostGroupName: o.HostGroup,
		}}},
	}, true))
}

func (w *world) vms() []map[string]any {
	all := []map[string]any{}
	for _, entity := range w.registry.All("VirtualMachine") {
		vm := entity.(*simulator.VirtualMachine)
		w.context().WithLock(vm, func() {
			extra, networks, macs, disks, pci := map[string]string{}, []string{}, []string{}, []int64{}, 0
			for _, option := range vm.Config.ExtraConfig {
				extra[option.GetOptionValue().Key] = fmt.Sprint(option.GetOptionValue().Value)
			}
			for _, device := range vm.Config.Hardware.Device {
				switch device := device.(type) {
				case types.BaseVirtualEthernetCard:
					card := device.GetVirtualEthernetCard()
					networks, macs = append(networks, network(card)), append(macs, card.MacAddress)
				case *types.VirtualDisk:
					disks = append(disks, device.CapacityInKB>>20)
				case *types.VirtualPCIPassthrough:
					pci++
				}
			}
			var clone types.VirtualMachineCloneSpec
			w.locked(func() { clone = w.clones[vm.Name] })
			hardware := vm.Config.Hardware
			all = append(all, map[string]any{
				"name": vm.Name, "id": vm.Self.Value, "instance_uuid": vm.Config.InstanceUuid,
				"bios_uuid": vm.Config.Uuid, "on": vm.Runtime.PowerState == types.VirtualMachinePowerStatePoweredOn,
				"cpus": hardware.NumCPU, "cores_per_socket": hardware.NumCoresPerSocket,
				"memory_mib": hardware.MemoryMB, "version": vm.Config.Version, "extra_config": extra,
				"networks": networks, "macs": macs, "disks_gib": disks, "pci_devices": pci,
				"disk_move_type": clone.Location.DiskMoveType,
				"host":           w.registry.Get(*vm.Runtime.Host).(*simulator.HostSystem).Name,
			})
		})
	}
	return all
}
