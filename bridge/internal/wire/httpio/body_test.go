package httpio

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// A refusal with no length would end only when the body has been discarded.
func TestARefusalOfALargeBodyStatesItsLength(t *testing.T) {
	server := httptest.NewServer(DiscardUnread(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		WriteJSON(w, http.StatusUnauthorized, []byte("{}"))
	})))
	defer server.Close()
	req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, server.URL, strings.NewReader(strings.Repeat("x", 1<<20)))
	if err != nil {
		t.Fatal(err)
	}
	resp, err := server.Client().Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	if resp.ContentLength != 2 {
		t.Errorf("the length is %d", resp.ContentLength)
	}
}
