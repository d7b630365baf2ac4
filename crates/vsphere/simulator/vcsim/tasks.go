package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
)

// machine stands in for a VM in the calls that the simulator does not act out fully.
type machine struct {
	*simulator.VirtualMachine
	w *world
}

func (w *world) intercept(ctx *simulator.Context, call *simulator.Method) (mo.Reference, types.BaseMethodFault) {
	vm, ok := ctx.Map.Get(call.This).(*simulator.VirtualMachine)
	if !ok || ctx.Session == nil || ctx.Session.UserAgent != agent {
		return nil, nil
	}
	// The simulator would prefer the object that its session knows by this reference.
	call.This.Type = "StandIn"
	return &machine{vm, w}, nil
}

// CloneVMTask also applies the spec's configuration, of which the simulator keeps only the devices.
func (m *machine) CloneVMTask(_ *simulator.Context, req *types.CloneVM_Task) soap.HasFault {
	w := m.w
	w.locked(func() { w.clones[req.Name] = req.Spec })
	task := w.start(m.Self, "clone", func() error {
		w.while("HoldClones")
		if w.fails("CloneVM_Task") {
			return errors.New("the datastore is full")
		}
		ctx, spec, config := context.Background(), req.Spec, *req.Spec.Config
		spec.Config, config.Crypto = nil, nil
		folder := object.NewFolder(w.admin.Client, req.Folder)
		task, err := object.NewVirtualMachine(w.admin.Client, req.This).Clone(ctx, folder, req.Name, spec)
		if err != nil {
			return err
		}
		info, err := task.WaitForResult(ctx)
		if err != nil {
			return err
		}
		clone := object.NewVirtualMachine(w.admin.Client, info.Result.(types.ManagedObjectReference))
		devices, err := clone.Device(ctx)
		if err != nil {
			return err
		}
		// The clone's disks are files of its own.
		for _, change := range config.DeviceChange {
			change := change.GetVirtualDeviceConfigSpec()
			if disk, ok := change.Device.(*types.VirtualDisk); ok && change.Operation == "edit" {
				disk.Backing = devices.FindByKey(disk.Key).GetVirtualDevice().Backing
			}
		}
		return done(clone.Reconfigure(ctx, config))
	})
	return &methods.CloneVM_TaskBody{Res: &types.CloneVM_TaskResponse{Returnval: task}}
}

func (m *machine) PowerOnVMTask(ctx *simulator.Context, req *types.PowerOnVM_Task) soap.HasFault {
	if m.w.fails("PowerOnVM_Task") {
		task := m.w.start(m.Self, "powerOn", func() error { return errors.New("no host has room") })
		return &methods.PowerOnVM_TaskBody{Res: &types.PowerOnVM_TaskResponse{Returnval: task}}
	}
	if m.w.on("Dhcp") {
		var n int
		m.w.locked(func() { m.w.leases++; n = m.w.leases })
		boot(m.VirtualMachine, []string{fmt.Sprintf("10.20.%d.%d", n/250, n%250+1)})
	}
	return m.VirtualMachine.PowerOnVMTask(ctx, req)
}

func (m *machine) ShutdownGuest(ctx *simulator.Context, req *types.ShutdownGuest) soap.HasFault {
	if m.w.on("IgnoreShutdowns") {
		return &methods.ShutdownGuestBody{Res: new(types.ShutdownGuestResponse)}
	}
	return m.VirtualMachine.ShutdownGuest(ctx, req)
}

// DestroyTask notes the files of the disks, which vCenter deletes with a VM.
func (m *machine) DestroyTask(ctx *simulator.Context, req *types.Destroy_Task) soap.HasFault {
	for _, device := range m.Config.Hardware.Device {
		if disk, ok := device.(*types.VirtualDisk); ok {
			m.w.deleted(disk)
		}
	}
	return m.VirtualMachine.DestroyTask(ctx, req)
}

// ReconfigVMTask does the same for a change that asks for it.
func (m *machine) ReconfigVMTask(ctx *simulator.Context, req *types.ReconfigVM_Task) soap.HasFault {
	for _, change := range req.Spec.DeviceChange {
		if spec := change.GetVirtualDeviceConfigSpec(); spec.FileOperation == "destroy" {
			m.w.deleted(spec.Device)
		}
	}
	return m.VirtualMachine.ReconfigVMTask(ctx, req)
}

func (w *world) deleted(disk types.BaseVirtualDevice) {
	backing := disk.GetVirtualDevice().Backing.(types.BaseVirtualDeviceFileBackingInfo)
	w.locked(func() { w.lost = append(w.lost, backing.GetVirtualDeviceFileBackingInfo().FileName) })
}

// boot plays a guest that starts VMware Tools and reports addresses on its first card.
func boot(vm *simulator.VirtualMachine, addresses []string) {
	vm.Guest.ToolsRunningStatus = string(types.VirtualMachineToolsRunningStatusGuestToolsRunning)
	vm.Guest.GuestStateChangeSupported = types.NewBool(true)
	var nics []types.GuestNicInfo
	for _, device := range vm.Config.Hardware.Device {
		if card, ok := device.(types.BaseVirtualEthernetCard); ok {
			card := card.GetVirtualEthernetCard()
			nics = append(nics, types.GuestNicInfo{
				Network: network(card), MacAddress: card.MacAddress, IpAddress: addresses,
				Connected: true, DeviceConfigId: card.Key,
			})
			addresses = nil
		}
	}
	vm.Guest.Net = nics
}

func network(card *types.VirtualEthernetCard) string {
	switch backing := card.Backing.(type) {
	case *types.VirtualEthernetCardNetworkBackingInfo:
		return backing.DeviceName
	case *types.VirtualEthernetCardDistributedVirtualPortBackingInfo:
		return backing.Port.PortgroupKey
	case *types.VirtualEthernetCardOpaqueNetworkBackingInfo:
		return backing.OpaqueNetworkId
	}
	return ""
}

func (w *world) fails(method string) (fails bool) {
	w.locked(func() { fails = w.failing[method]; delete(w.failing, method) })
	return fails
}

// start runs work as a task of an entity. Unlike the simulator's tasks, it does not lock the entity.
func (w *world) start(entity types.ManagedObjectReference, name string, work func() error) types.ManagedObjectReference {
	task := simulator.CreateTask(entity, name, nil)
	task.Info.State = types.TaskInfoStateRunning
	var id int
	w.locked(func() { w.tasks++; id = w.tasks })
	task.Self = types.ManagedObjectReference{Type: "Task", Value: fmt.Sprintf("task-%d", 1_000_000+id)}
	task.Info.Key, task.Info.Task = task.Self.Value, task.Self
	w.registry.Put(task)
	ctx := w.context()
	go func() {
		err := work()
		ctx.WithLock(task, func() {
			task.Info.State = types.TaskInfoStateSuccess
			if err != nil {
				task.Info.State = types.TaskInfoStateError
				task.Info.Error = &types.LocalizedMethodFault{Fault: new(types.SystemError), LocalizedMessage: err.Error()}
			}
		})
	}()
	return task.Self
}

func (w *world) context() *simulator.Context {
	return &simulator.Context{Context: context.Background(), Map: w.registry}
}

func done(task *object.Task, err error) error {
	if err != nil {
		return err
	}
	return task.Wait(context.Background())
}
