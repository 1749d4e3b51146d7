package main

import (
	"bytes"
	"encoding/json"
	"testing"
)

func FuzzPick(f *testing.F) {
	f.Add(`{"id":1,"params":{"id":"a\"},\\","x":[1,{}]} , "method" : "m"}`)
	f.Add(`{}`)
	f.Fuzz(func(t *testing.T, text string) {
		var members map[string]json.RawMessage
		if json.Unmarshal([]byte(text), &members) != nil || members == nil {
			return
		}
		plain, err := json.MarshalIndent(members, "", " ") // which spells the names without escapes
		if err != nil || json.Unmarshal(plain, &members) != nil {
			t.Fatal(text, err)
		}
		id, method, params := pick(plain, "id", "method", "params")
		if !bytes.Equal(id, members["id"]) || !bytes.Equal(method, members["method"]) || !bytes.Equal(params, members["params"]) {
			t.Errorf("%s gave %s, %s and %s", plain, id, method, params)
		}
	})
}
