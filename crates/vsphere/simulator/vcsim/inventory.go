package main

import (
	"context"
	"fmt"
	"net/url"
	"path"

	"github.com/vmware/govmomi/find"
	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vapi/rest"
	"github.com/vmware/govmomi/vapi/tags"
	"github.com/vmware/govmomi/vim25/types"
)

// create makes an object of a kind at an inventory path.
func create(ctx context.Context, finder *find.Finder, o order) error {
	above, name := path.Split(o.Name)
	above = path.Clean(above)
	name, err := url.PathUnescape(name)
	if err != nil {
		return err
	}
	switch o.Kind {
	case "Folder", "StoragePod", "Datacenter":
		folder, err := finder.Folder(ctx, above)
		if err != nil {
			return err
		}
		switch o.Kind {
		case "Folder":
			_, err = folder.CreateFolder(ctx, name)
		case "StoragePod":
			_, err = folder.CreateStoragePod(ctx, name)
		default:
			_, err = folder.CreateDatacenter(ctx, name)
		}
		return err
	case "VirtualMachine":
		app, err := finder.VirtualApp(ctx, above)
		if err != nil {
			return err
		}
		files := &types.VirtualMachineFileInfo{VmPathName: "[LocalDS_0]"}
		return done(app.CreateChildVM(ctx, types.VirtualMachineConfigSpec{Name: name, Files: files}, nil))
	}
	pool, err := finder.ResourcePool(ctx, above)
	if err != nil {
		return err
	}
	if o.Kind == "VirtualApp" {
		_, err = pool.CreateVApp(ctx, name, types.DefaultResourceConfigSpec(), simulator.NewVAppConfigSpec(), nil)
	} else {
		_, err = pool.Create(ctx, name, types.DefaultResourceConfigSpec())
	}
	return err
}

// segment gives the distributed switch a port group that NSX backs.
func (w *world) segment(ctx context.Context, o order) error {
	vds := object.NewDistributedVirtualSwitch(w.admin.Client, w.registry.Any("DistributedVirtualSwitch").Reference())
	return done(vds.AddPortgroup(ctx, []types.DVPortgroupConfigSpec{
		{Name: o.Name, BackingType: "nsx", SegmentId: o.Segment, LogicalSwitchUuid: o.UUID},
	}))
}

// tag makes a tag, and its category if that is new, and puts it on the objects at some paths.
func (w *world) tag(ctx context.Context, o order) (id string, err error) {
	manager := tags.NewManager(rest.NewClient(w.admin.Client))
	if err = manager.Login(ctx, user); err != nil {
		return "", err
	}
	if category, err := manager.GetCategory(ctx, o.Category); err == nil {
		id = category.ID
	} else if id, err = manager.CreateCategory(ctx, &tags.Category{Name: o.Category, Cardinality: "MULTIPLE"}); err != nil {
		return "", err
	}
	if id, err = manager.CreateTag(ctx, &tags.Tag{Name: o.Name, CategoryID: id}); err != nil {
		return "", err
	}
	for _, at := range o.Objects {
		found, err := object.NewSearchIndex(w.admin.Client).FindByInventoryPath(ctx, at)
		if found == nil {
			return "", fmt.Errorf("cannot find %s: %v", at, err)
		}
		if err = manager.AttachTag(ctx, id, found); err != nil {
			return "", err
		}
	}
	return id, nil
}

// paths gives each object's reference by its inventory path, with an NSX port group's segment id.
func (w *world) paths(ctx context.Context) (map[string]string, error) {
	all := map[string]string{}
	for _, entity := range w.registry.All("") {
		at, err := find.InventoryPath(ctx, w.admin.Client, entity.Reference())
		if err != nil {
			return nil, err
		}
		if group, ok := entity.(*simulator.DistributedVirtualPortgroup); ok && group.Config.SegmentId != "" {
			at += " (" + group.Config.SegmentId + ")"
		}
		all[at] = entity.Reference().String()
	}
	return all, nil
}

// attach gives a VM a new disk in a file. With a UUID it is a first class disk.
func attach(ctx context.Context, vm *object.VirtualMachine, o order) error {
	devices, err := vm.Device(ctx)
	if err != nil {
		return err
	}
	controller, err := devices.FindDiskController("")
	if err != nil {
		return err
	}
	disk := devices.CreateDisk(controller, types.ManagedObjectReference{}, o.File)
	disk.CapacityInKB = 1 << 20
	if o.UUID != "" {
		disk.VDiskId = &types.ID{Id: o.UUID}
	}
	return vm.AddDevice(ctx, disk)
}
