// Command protobuf-tables prints how Kubernetes' types map from protobuf to JSON.
// crates/cluster/src/cache/protobuf/tables.rs describes and reads the format.
//
// With the argument "samples" it prints, for each kind, an object with every
// field set and one with none, on both wires as the API server encodes them.
package main

import (
	"fmt"
	"maps"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
)

// Types with a JSON form of their own, which the decoder knows.
var special = map[string]string{
	"v1.Time": "time", "v1.MicroTime": "microtime", "v1.FieldsV1": "json", "runtime.RawExtension": "json",
	"resource.Quantity": "quantity", "intstr.IntOrString": "intorstring",
}

var stable = regexp.MustCompile(`^v\d+$`)

// The API version of each package, and the line of each message.
var (
	versions = map[string]string{reflect.TypeFor[metav1.Status]().PkgPath(): "meta.k8s.io/v1"}
	lines    = map[string]string{}
)

func main() {
	kinds := map[schema.GroupVersionKind]reflect.Type{}
	for kind, goType := range scheme.Scheme.AllKnownTypes() {
		list := kind.GroupVersion().WithKind(kind.Kind + "List")
		if !strings.HasPrefix(goType.PkgPath(), "k8s.io/api/") {
			continue
		}
		versions[goType.PkgPath()] = kind.GroupVersion().String()
		if stable.MatchString(kind.Version) && scheme.Scheme.Recognizes(list) {
			kinds[kind] = goType
		}
	}
	if slices.Contains(os.Args[1:], "samples") {
		printSamples(kinds)
		return
	}
	roots := []reflect.Type{reflect.TypeFor[metav1.Status](), reflect.TypeFor[metav1.PartialObjectMetadata]()}
	for _, root := range slices.AppendSeq(roots, maps.Values(kinds)) {
		message(root)
	}
	for _, name := range slices.Sorted(maps.Keys(lines)) {
		fmt.Println(name + lines[name])
	}
}

// message adds the line of a struct, and returns its name.
func message(of reflect.Type) string {
	version, known := versions[of.PkgPath()]
	if !known {
		panic("no API version is known for " + of.PkgPath() + "." + of.Name())
	}
	name := version + "." + of.Name()
	if _, done := lines[name]; done {
		return name
	}
	lines[name] = ""
	for field := range of.Fields() {
		if field.Type == reflect.TypeFor[metav1.TypeMeta]() {
			continue
		}
		key, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		number, err := strconv.Atoi(strings.Split(field.Tag.Get("protobuf")+",", ",")[1])
		if err != nil || key == "" && !field.Anonymous {
			panic(name + "." + field.Name + " has no number or no JSON name")
		}
		// Go omits a nil pointer, list or map, and so does protobuf.
		omitted, kind := "", field.Type.Kind()
		isPlain := kind != reflect.Pointer && kind != reflect.Struct
		if isPlain && strings.Contains(options, "omitempty") || kind == reflect.Struct && strings.Contains(options, "omitzero") {
			omitted = "?"
		}
		shape := typeOf(field.Type, true)
		item := strings.TrimLeft(shape, "[]{}")
		shape = strings.TrimSuffix(shape, item) + strings.TrimPrefix(item, version+".")
		lines[name] += fmt.Sprintf(" %d:%s:%s%s", number, key, shape, omitted)
	}
	return name
}

func typeOf(of reflect.Type, isField bool) string {
	if name, ok := special[of.String()]; ok {
		return name
	}
	// A named list of strings that protobuf wraps in a message.
	_, isMessage := reflect.PointerTo(of).MethodByName("Marshal")
	_, hasOwnJSON := reflect.PointerTo(of).MethodByName("MarshalJSON")
	switch kind := of.Kind(); {
	case hasOwnJSON:
	case kind == reflect.Pointer:
		return typeOf(of.Elem(), isField)
	case kind == reflect.Struct:
		return message(of)
	case kind == reflect.String, kind == reflect.Bool:
		return kind.String()
	case kind == reflect.Int32, kind == reflect.Int64:
		return "int"
	case kind == reflect.Slice && of.Elem().Kind() == reflect.Uint8:
		return "bytes"
	case kind == reflect.Slice && isMessage && of.Elem().Kind() == reflect.String:
		return "strings"
	case kind == reflect.Slice && isField:
		return "[]" + typeOf(of.Elem(), false)
	case kind == reflect.Map && isField && of.Key().Kind() == reflect.String:
		return "{}" + typeOf(of.Elem(), false)
	}
	panic("the decoder does not know " + of.String())
}
