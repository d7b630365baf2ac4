package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand"
	"os"
	"reflect"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/kubernetes/scheme"
)

type sample struct {
	APIVersion string         `json:"apiVersion"`
	Kind       string         `json:"kind"`
	Protobuf   []byte         `json:"protobuf"`
	JSON       runtime.Object `json:"json"`
}

// How much of an object is set.
const (
	nothing = iota
	// Every pointer, list and map, to zero values.
	zeros
	everything
)

func printSamples(kinds map[schema.GroupVersionKind]reflect.Type) {
	encoder := protobuf.NewSerializer(scheme.Scheme, scheme.Scheme)
	for kind, goType := range kinds {
		for _, level := range []int{nothing, zeros, everything} {
			value := reflect.New(goType)
			if level != nothing {
				fill(value.Elem(), level == everything, rand.New(rand.NewSource(1)))
			}
			object := value.Interface().(runtime.Object)
			names := value.Interface().(metav1.Object)
			names.SetNamespace("default")
			names.SetName(fmt.Sprint("sample-", level))
			object.GetObjectKind().SetGroupVersionKind(kind)
			var wire bytes.Buffer
			must(encoder.Encode(object, &wire))
			// What the server sends on either wire, it has read from etcd.
			stored, _, err := encoder.Decode(wire.Bytes(), nil, nil)
			must(err)
			// The server's conversion does this.
			if set, ok := stored.(*appsv1.StatefulSet); ok {
				for index := range set.Spec.VolumeClaimTemplates {
					set.Spec.VolumeClaimTemplates[index].TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "PersistentVolumeClaim"}
				}
			}
			wire.Reset()
			must(encoder.Encode(stored, &wire))
			must(json.NewEncoder(os.Stdout).Encode(sample{kind.GroupVersion().String(), kind.Kind, wire.Bytes(), stored}))
		}
	}
}

func fill(value reflect.Value, isFull bool, random *rand.Rand) {
	texts := []string{"text", "<é😀\"\n>", "stray \xff\xe2\x82 bytes"}
	text, moment := texts[random.Intn(len(texts))], time.Unix(random.Int63n(1<<32), 123456789)
	switch target := value.Addr().Interface().(type) {
	case *metav1.FieldsV1:
		must(target.UnmarshalJSON([]byte(`{"f:spec":{".":{}}}`)))
	case *runtime.RawExtension:
		target.Raw = []byte(`{"any":[1.5,null]}`)
	case *metav1.Time, *metav1.MicroTime:
		if isFull {
			value.Field(0).Set(reflect.ValueOf(moment))
		}
	case *resource.Quantity:
		if isFull {
			*target = resource.MustParse("1500Mi")
		}
	case *intstr.IntOrString:
		if isFull {
			*target = []intstr.IntOrString{intstr.FromInt32(-8), intstr.FromString(text)}[random.Intn(2)]
		}
	default:
		fillPlain(value, isFull, text, random)
	}
}

func fillPlain(value reflect.Value, isFull bool, text string, random *rand.Rand) {
	switch kind := value.Kind(); {
	case kind == reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
		fill(value.Elem(), isFull, random)
	case kind == reflect.Struct:
		for index := range value.NumField() {
			fill(value.Field(index), isFull, random)
		}
	case kind == reflect.Slice:
		value.Set(reflect.MakeSlice(value.Type(), 2, 2))
		fill(value.Index(0), isFull, random)
		fill(value.Index(1), isFull, random)
	case kind == reflect.Map:
		value.Set(reflect.MakeMap(value.Type()))
		for _, key := range []string{"", "b"} {
			item := reflect.New(value.Type().Elem()).Elem()
			fill(item, isFull, random)
			value.SetMapIndex(reflect.ValueOf(key).Convert(value.Type().Key()), item)
		}
	case !isFull:
	case kind == reflect.String:
		value.SetString(text)
	case kind == reflect.Bool:
		value.SetBool(true)
	case kind == reflect.Uint8:
		value.SetUint(uint64(random.Intn(256)))
	default:
		value.SetInt(random.Int63() - 1<<62)
	}
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}
