package main

import (
	"bytes"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"time"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/types"
	"github.com/vmware/govmomi/vim25/xml"
)

// front counts the client's calls, refuses those that break the schema, and holds responses back.
func (w *world) front(next http.Handler) http.Handler {
	return http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if r.UserAgent() != agent {
			next.ServeHTTP(out, r)
			return
		}
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		name := r.Method + " " + r.URL.RequestURI()
		if !strings.HasPrefix(r.URL.Path, "/rest") {
			var err error
			if name, err = conforms(strings.TrimPrefix(r.URL.Path, "/"), body); err != nil {
				log.Print(err)
				out.WriteHeader(http.StatusInternalServerError)
				fmt.Fprint(out, "<Envelope><Body><Fault><faultstring>")
				_ = xml.EscapeText(out, []byte(err.Error()))
				fmt.Fprint(out, "</faultstring></Fault></Body></Envelope>")
				return
			}
		}
		w.locked(func() { w.calls[name]++ })
		if name == "CloneVM_Task" || name == "GenerateKey" {
			w.locked(func() { w.requests[name] = append(w.requests[name], string(body)) })
		}
		w.while("Hang")
		if w.on("RefuseTaskReads") && bytes.Contains(body, []byte("<type>Task</type>")) {
			out.WriteHeader(http.StatusServiceUnavailable)
			return
		}

		response := httptest.NewRecorder()
		next.ServeHTTP(response, r)
		if response.Code == http.StatusOK {
			const session = " /rest/com/vmware/cis/session"
			w.locked(func() { w.rest += map[string]int{"POST" + session: 1, "DELETE" + session: -1}[name] })
		}
		if name == "CloneVM_Task" {
			w.while("HoldCloneResponses")
		}
		for key, values := range response.Header() {
			out.Header()[key] = values
		}
		out.WriteHeader(response.Code)
		_, _ = response.Body.WriteTo(out)
	})
}

func (w *world) while(name string) {
	for w.on(name) {
		time.Sleep(20 * time.Millisecond)
	}
}

// conforms decodes a request into the types generated from the API's WSDL and encodes it again.
// The simulator takes elements in any order; vCenter does not, so the two must agree on every
// element, its place and its xsi:type.
func conforms(service string, body []byte) (string, error) {
	method, err := simulator.UnmarshalBody(func(name string) (reflect.Type, bool) {
		if kind, ok := types.TypeFunc()(service + ":" + name); ok {
			return kind, true
		}
		return types.TypeFunc()(name)
	}, body)
	if err != nil {
		return "", err
	}
	again, err := xml.Marshal(method.Body)
	if err != nil {
		return "", err
	}
	sent, wanted := outline(body, method.Name), outline(again, reflect.TypeOf(method.Body).Elem().Name())
	if sent != wanted {
		return "", fmt.Errorf("%s breaks the schema:\nsent   %s\nwanted %s", method.Name, sent, wanted)
	}
	return method.Name, nil
}

// outline lists what is inside the element root, without text.
func outline(document []byte, root string) string {
	var text strings.Builder
	decoder, inside := xml.NewDecoder(bytes.NewReader(document)), false
	for {
		token, err := decoder.Token()
		if err != nil {
			return text.String()
		}
		switch token := token.(type) {
		case xml.StartElement:
			if inside {
				text.WriteString(token.Name.Local)
				for _, attribute := range token.Attr {
					if attribute.Name.Local == "type" && strings.HasSuffix(attribute.Name.Space, "instance") {
						text.WriteString(":" + attribute.Value)
					}
				}
				text.WriteString("(")
			}
			inside = inside || token.Name.Local == root
		case xml.EndElement:
			if inside = inside && token.Name.Local != root; inside {
				text.WriteString(")")
			}
		}
	}
}
