package rest

import (
	"net/http"
	"sync"

	"go.yaml.in/yaml/v3"

	contract "github.com/mcp-grpc/mcp-grpc/proto"
)

// rule is the part of google.api.HttpRule that the contract uses.
type rule struct {
	Selector, Get, Post, Delete, Body string
	AdditionalBindings                []rule `yaml:"additional_bindings"`
}

func (r rule) pattern() (method, path string) {
	switch {
	case r.Get != "":
		return http.MethodGet, r.Get
	case r.Post != "":
		return http.MethodPost, r.Post
	}
	return http.MethodDelete, r.Delete
}

// rules returns the rules of each RPC, by its full name.
var rules = sync.OnceValue(func() map[string][]rule {
	var service struct{ HTTP struct{ Rules []rule } }
	if err := yaml.Unmarshal([]byte(contract.HTTPRules), &service); err != nil {
		panic(err) // the rules are compiled in
	}
	byRPC := map[string][]rule{}
	for _, r := range service.HTTP.Rules {
		byRPC[r.Selector] = append(r.AdditionalBindings, r)
	}
	return byRPC
})
