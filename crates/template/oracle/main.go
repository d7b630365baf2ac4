// Records what Go makes of the cases in this folder, for the crate's tests to compare with.
// After changing a case, run `go run .` here and commit expected.jsonl.
package main

import (
	"bytes"
	"encoding/json"
	"log"
	"os"
	"strings"
	"text/template"
	"time"

	sprig "github.com/go-task/slim-sprig/v3"
	"github.com/gosimple/slug"
	"sigs.k8s.io/yaml"
)

// An answer has no output where Go reports an error.
type answer struct {
	Case   string `json:"case"`
	Output any    `json:"output,omitempty"`
}

func main() {
	time.Local = time.UTC
	slug.MaxLength = 63

	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	record := func(file string, run func(string) (any, error)) {
		for line := range strings.SplitSeq(string(read(file)), "\n") {
			if line == "" || strings.HasPrefix(line, "# ") {
				continue
			}
			output, err := run(strings.ReplaceAll(line, "⏎", "\n"))
			if err != nil {
				output = nil
			}
			check(encoder.Encode(answer{line, output}))
		}
	}
	record("templates.txt", render)
	record("documents.txt", func(text string) (any, error) {
		data, err := yaml.YAMLToJSON([]byte(text))
		return json.RawMessage(data), err
	})
	check(os.WriteFile("expected.jsonl", out.Bytes(), 0o644))
}

// typed makes numbers what Kubernetes makes of them: int64 where that fits, else float64.
func typed(value any) any {
	switch value := value.(type) {
	case json.Number:
		if whole, err := value.Int64(); err == nil {
			return whole
		}
		fraction, err := value.Float64()
		check(err)
		return fraction
	case []any:
		for at, item := range value {
			value[at] = typed(item)
		}
	case map[string]any:
		for key, item := range value {
			value[key] = typed(item)
		}
	}
	return value
}

func render(text string) (any, error) {
	var input map[string]any
	decoder := json.NewDecoder(bytes.NewReader(read("input.json")))
	decoder.UseNumber()
	check(decoder.Decode(&input))
	typed(input)
	mustToYaml := func(value any) (string, error) {
		data, err := yaml.Marshal(value)
		return string(data), err
	}
	own := template.FuncMap{
		"inputs":     func() any { return input },
		"slugify":    slug.Make,
		"mustToYaml": mustToYaml,
		"toYaml": func(value any) string {
			text, _ := mustToYaml(value)
			return text
		},
	}
	parsed, err := template.New("case").Delims("<<", ">>").Option("missingkey=error").
		Funcs(sprig.HermeticTxtFuncMap()).Funcs(own).Parse(text)
	if err != nil {
		return nil, err
	}
	var out strings.Builder
	err = parsed.Execute(&out, nil)
	return out.String(), err
}

func read(file string) []byte {
	data, err := os.ReadFile(file)
	check(err)
	return data
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
