package login

import (
	"html/template"
	"net/http"
)

// page is all that a browser is shown. With a Link it asks for the visitor's key.
type page struct{ Text, Link string }

var pageTemplate = template.Must(template.New("").Parse(`<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width"><title>mcp-grpc</title>
<h1>mcp-grpc</h1><p>{{.Text}}</p>
{{with .Link}}<form method="post" action="login"><input type="hidden" name="link" value="{{.}}">
<label>Your API key or token for this bridge <input type="password" name="token" required autofocus></label>
<button type="submit">Continue</button></form>{{end}}
</html>`))

func show(w http.ResponseWriter, status int, p page) {
	h := w.Header()
	h.Set("Content-Type", "text/html; charset=utf-8")
	h.Set("Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'")
	h.Set("Referrer-Policy", "same-origin")
	h.Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_ = pageTemplate.Execute(w, p) // the browser has gone
}

func showOutcome(w http.ResponseWriter, err error) {
	if err != nil {
		show(w, http.StatusBadGateway, page{Text: "The sign-in failed: " + err.Error()})
		return
	}
	show(w, http.StatusOK, page{Text: "You are signed in, and can close this page."})
}
