package manifest

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	trainerv1 "github.com/trainyard-ml/trainyard/api/trainer/v1alpha1"
	"github.com/trainyard-ml/trainyard/internal/framework"
	"github.com/trainyard-ml/trainyard/internal/spelling"
	"github.com/trainyard-ml/trainyard/internal/wording"
)

// walker reads YAML as a Go type says it should be, so that each fault is found
// where its line is still known.
type walker struct {
	file   *File
	object *Object
	// enclosing holds the structs around the current value, outermost first.
	enclosing []place
}

type place struct {
	path string
	typ  reflect.Type
}

// serverFields are what "kubectl get -o yaml" adds to an object.
var serverFields = []string{
	"status", "metadata.uid", "metadata.resourceVersion", "metadata.generation", "metadata.creationTimestamp", "metadata.selfLink",
	"metadata.managedFields", "metadata.deletionTimestamp", "metadata.deletionGracePeriodSeconds",
}

func join(path, step string) string { return strings.TrimPrefix(path+"."+step, ".") }

// value returns the JSON form of a node, or nil if it is null or wrong.
func (w *walker) value(node *yaml.Node, typ reflect.Type, path string) any {
	for typ.Kind() == reflect.Pointer {
		typ = typ.Elem()
	}
	switch {
	case isNull(node):
		return nil
	case typ == reflect.TypeFor[resource.Quantity]():
		return w.quantity(node, path)
	case typ == reflect.TypeFor[intstr.IntOrString]() && node.ShortTag() == "!!int":
		return w.integer(node, reflect.TypeFor[int32](), path)
	case typ == reflect.TypeFor[runtime.RawExtension]() && node.Kind == yaml.MappingNode:
		if path == trialSpecPath.String() {
			w.object.trialSpec = node
		}
		return w.anything(node, path)
	case typ.Kind() == reflect.Float64:
		return w.fraction(node, path)
	case typ == reflect.TypeFor[[]byte]():
		return w.base64(node, path)
	case typ.Kind() == reflect.String, typ != reflect.TypeFor[runtime.RawExtension]() && reflect.PointerTo(typ).Implements(reflect.TypeFor[json.Unmarshaler]()):
		return w.text(node, path)
	case typ.Kind() == reflect.Bool:
		return w.boolean(node, path)
	case typ.Kind() == reflect.Slice:
		return w.list(node, typ, path)
	case typ.Kind() != reflect.Struct && typ.Kind() != reflect.Map:
		return w.integer(node, typ, path)
	case node.Kind == yaml.SequenceNode:
		return w.mismatch(node, path, "a mapping", "remove the hyphens, and write key: value")
	case node.Kind != yaml.MappingNode:
		return w.mismatch(node, path, "a mapping", "write key: value pairs, with a space after each colon, indented below it")
	case typ.Kind() == reflect.Map:
		return w.mapping(node, typ, path)
	default:
		return w.structure(node, typ, path)
	}
}

func (w *walker) structure(node *yaml.Node, typ reflect.Type, path string) any {
	w.enclosing = append(w.enclosing, place{path, typ})
	defer func() { w.enclosing = w.enclosing[:len(w.enclosing)-1] }()
	result, fields := map[string]any{}, fieldsOf(typ)
	for _, e := range w.file.entries(node) {
		name := e.key.Value
		child := join(path, name)
		w.object.mark(child, e.key.Line)
		if fieldType, known := fields[name]; !known {
			w.file.refuse("unknown-field", e.key.Line, fmt.Sprintf("%s has no field %q", w.name(path), name), w.guess(name, typ))
		} else if slices.Contains(serverFields, child) {
			continue
		} else if isNull(e.value) && typ == reflect.TypeFor[trainerv1.MLPolicy]() && fieldType.Elem().Kind() == reflect.Struct {
			w.file.refuse("wrong-type", e.key.Line, child+" has no value, so a server would drop it", "write "+name+": {}")
		} else if value := w.value(e.value, fieldType, child); value != nil {
			result[name] = value
		}
	}
	return result
}

func (w *walker) name(path string) string {
	if path == "" {
		return w.object.kind
	}
	return path
}

// guess says where an unknown field belongs, or what it was meant to be.
func (w *walker) guess(name string, typ reflect.Type) string {
	fields := fieldsOf(typ)
	names := slices.Sorted(maps.Keys(fields))
	closest := spelling.Closest(name, names)
	if strings.EqualFold(closest, name) {
		return fmt.Sprintf("did you mean %q?", closest)
	}
	for _, outer := range slices.Backward(w.enclosing[max(len(w.enclosing)-3, 0) : len(w.enclosing)-1]) {
		if fieldsOf(outer.typ)[name] != nil && closest == "" {
			return fmt.Sprintf("it is a field of %s; indent it less", w.name(outer.path))
		}
	}
	if closest != "" {
		return fmt.Sprintf("did you mean %q?", closest)
	}
	if name == "apiVersion" || name == "kind" {
		return "remove it: only a whole object has apiVersion and kind"
	}
	if below := findBelow(typ, name); below != "" {
		return fmt.Sprintf("it belongs under %s; move it there", below)
	}
	return "remove it, or use one of " + wording.Shorten(strings.Join(names, ", "), 300)
}

// findBelow returns the nearest path under a struct that has the named field.
func findBelow(typ reflect.Type, name string) string {
	level := []place{{"", typ}}
	for range 3 {
		var next []place
		for _, parent := range level {
			fields := fieldsOf(parent.typ)
			for _, step := range slices.Sorted(maps.Keys(fields)) {
				child := place{join(parent.path, step), fields[step]}
				for slices.Contains([]reflect.Kind{reflect.Pointer, reflect.Slice, reflect.Map}, child.typ.Kind()) {
					child.typ = child.typ.Elem()
				}
				if child.typ.Kind() != reflect.Struct || slices.Contains([]string{"status", "managedFields", "ownerReferences"}, step) {
					continue
				}
				if fieldsOf(child.typ)[name] != nil {
					return child.path
				}
				next = append(next, child)
			}
		}
		level = next
	}
	return ""
}

var fieldCache sync.Map

// fieldsOf maps a struct's JSON names to their types.
func fieldsOf(typ reflect.Type) map[string]reflect.Type {
	if cached, ok := fieldCache.Load(typ); ok {
		return cached.(map[string]reflect.Type)
	}
	fields := map[string]reflect.Type{}
	for field := range typ.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "" && field.Anonymous && field.Type.Kind() == reflect.Struct {
			maps.Copy(fields, fieldsOf(field.Type))
		} else if name != "" && name != "-" {
			fields[name] = field.Type
		}
	}
	fieldCache.Store(typ, fields)
	return fields
}

func (w *walker) mapping(node *yaml.Node, typ reflect.Type, path string) any {
	result := map[string]any{}
	for _, e := range w.file.entries(node) {
		key := e.key.Value
		if typ.Key() == reflect.TypeFor[kubeflowv1.ReplicaType]() {
			var ok bool
			if key, ok = w.replicaType(e.key, path, result); !ok {
				continue
			}
		}
		w.object.mark(join(path, key), e.key.Line)
		result[key] = w.value(e.value, typ.Elem(), join(path, key))
		if result[key] == nil && typ.Elem().Kind() == reflect.String {
			result[key] = ""
		} else if isNull(e.value) && typ.Elem().Kind() != reflect.Pointer {
			w.file.refuse("wrong-type", e.key.Line, join(path, key)+" has no value", "give it one, or remove it")
		}
	}
	return result
}

// replicaType gives a key its usual case, which the scale subresource needs.
func (w *walker) replicaType(key *yaml.Node, path string, siblings map[string]any) (string, bool) {
	kind := w.object.Framework
	replicaType, known := kind.ReplicaType(key.Value)
	if _, repeated := siblings[string(replicaType)]; repeated {
		w.file.refuse("duplicate-key", key.Line, fmt.Sprintf("%s has %s twice, as case does not matter", path, replicaType), "keep one")
		return "", false
	}
	if !known {
		var names []string
		for _, replicaType := range kind.ReplicaTypes {
			names = append(names, string(replicaType))
		}
		fix := "use one of " + strings.Join(names, ", ") + spelling.Hint(key.Value, names)
		if fieldsOf(reflect.TypeFor[kubeflowv1.ReplicaSpec]())[key.Value] != nil {
			fix = "it is a field of a replica type, such as Worker; indent it below one"
		}
		w.file.refuse("unknown-field", key.Line, fmt.Sprintf("a %s has no replica type %q", kind.Kind, key.Value), fix)
	}
	return string(replicaType), known
}

func (w *walker) list(node *yaml.Node, typ reflect.Type, path string) any {
	if node.Kind != yaml.SequenceNode {
		return w.mismatch(node, path, "a list", `start each item with "- ", or write ["first", "second"]`)
	}
	result := make([]any, len(node.Content))
	for i, item := range node.Content {
		child := path + "[" + strconv.Itoa(i) + "]"
		w.object.mark(child, item.Line)
		if result[i] = w.value(resolve(item), typ.Elem(), child); isNull(resolve(item)) {
			w.file.refuse("wrong-type", item.Line, child+" is empty", `remove the item, or write "" for empty text`)
		}
	}
	return result
}

// oldBooleans are true and false to kubectl, which reads YAML 1.1.
var oldBooleans = map[string]bool{"true": true, "yes": true, "y": true, "on": true, "false": false, "no": false, "n": false, "off": false}

func asBoolean(node *yaml.Node) (value, ok bool) {
	if node.Kind != yaml.ScalarNode || node.Style != 0 && node.ShortTag() != "!!bool" {
		return false, false
	}
	value, ok = oldBooleans[strings.ToLower(node.Value)]
	return value, ok
}

func (w *walker) boolean(node *yaml.Node, path string) any {
	if value, ok := asBoolean(node); ok {
		return value
	}
	return w.mismatch(node, path, "true or false", "write true or false, without quotes")
}

func (w *walker) text(node *yaml.Node, path string) any {
	_, isBoolean := asBoolean(node)
	switch tag := node.ShortTag(); {
	case node.Kind != yaml.ScalarNode:
		return w.mismatch(node, path, "text", "replace any placeholder with a real value, and put text that holds brackets or a colon in quotes")
	case isBoolean, tag == "!!int", tag == "!!float":
		return w.mismatch(node, path, "text", "put the value in quotes")
	case tag != "!!str" && tag != "!!timestamp" && tag != "!!merge":
		w.file.refuse("wrong-type", node.Line, fmt.Sprintf("%s has the YAML tag %s, which means nothing here", path, tag), "put the value in quotes")
	case strings.Contains(node.Value, undecodable):
		w.file.refuse("encoding", node.Line, path+" holds bytes that are not UTF-8", "save the file as UTF-8")
	case node.Style == 0 && strings.IndexAny(node.Value, "“‘„") == 0:
		w.file.add(Finding{
			ID: "typographic-quotes", Severity: Warning, Line: node.Line,
			Message: path + " is in typographic quotes, which become part of the value", Fix: `retype them as " or '`,
		})
	}
	return node.Value
}

func (w *walker) integer(node *yaml.Node, typ reflect.Type, path string) any {
	var number int64
	var approximate float64
	if tag := node.ShortTag(); tag != "!!int" && tag != "!!float" || node.Decode(&approximate) != nil || approximate != math.Trunc(approximate) {
		return w.mismatch(node, path, "a whole number", "write digits only, without quotes")
	}
	if math.Abs(approximate) >= math.MaxInt64 || node.Decode(&number) != nil || reflect.Zero(typ).CanInt() && typ.OverflowInt(number) {
		w.file.refuse("wrong-type", node.Line, path+" is out of range", "use a smaller number")
	}
	return number
}

func (w *walker) quantity(node *yaml.Node, path string) any {
	if node.Kind == yaml.ScalarNode && !framework.HugeQuantity(node.Value) {
		if _, err := resource.ParseQuantity(node.Value); err == nil {
			return node.Value // as text, since a CRD refuses 0.5 as a number
		}
	}
	return w.mismatch(node, path, "a quantity", "write a number with no space before its unit, such as 2, 500m, 512Mi or 4Gi (not GB or GiB)")
}

func (w *walker) base64(node *yaml.Node, path string) any {
	if _, err := base64.StdEncoding.DecodeString(node.Value); err != nil || node.Kind != yaml.ScalarNode {
		w.file.refuse("wrong-type", node.Line, path+" is not base64", "encode it; a Secret takes plain text under stringData")
	}
	return node.Value
}

func (w *walker) mismatch(node *yaml.Node, path, wanted, fix string) any {
	found := wording.Shorten(node.Value, 60)
	switch {
	case node.Kind == yaml.MappingNode:
		found = "a mapping"
	case node.Kind == yaml.SequenceNode:
		found = "a list"
	case w.file.holdsSecret:
		found = "what it holds"
	case node.ShortTag() == "!!str":
		found = strconv.Quote(found)
	}
	w.file.refuse("wrong-type", node.Line, fmt.Sprintf("%s must be %s, not %s", path, wanted, found), fix)
	return nil
}
