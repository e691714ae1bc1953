// Package web is the page that every node serves, and the rules that keep other
// web sites from using a visitor's browser to reach the node.
//
// The page is static. It learns everything from the JSON of package gateway, and
// loads nothing from any other host.
package web

import (
	"embed"
	"io/fs"
	"net"
	"net/http"
	"net/netip"
	"strings"
)

//go:embed static
var embedded embed.FS

// Page serves the page's files.
func Page() http.Handler {
	files, err := fs.Sub(embedded, "static")
	if err != nil {
		panic(err)
	}
	return http.FileServerFS(files)
}

// Trusted types make the browser refuse any string that would be parsed as markup.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// Confine has browsers keep each response from other sites, and out of their caches.
func Confine(h http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("Cache-Control", "no-store")
		h.ServeHTTP(w, r)
	})
}

// SameOrigin refuses what a browser asks on behalf of another site. Unlike
// http.CrossOriginProtection it refuses a GET too, since a query is work.
func SameOrigin(h http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if crossOrigin(r) {
			const refusal = "another web site made this request; open the node's own page, or type the address yourself"
			http.Error(w, refusal, http.StatusForbidden)
			return
		}
		h.ServeHTTP(w, r)
	})
}

func crossOrigin(r *http.Request) bool {
	if site := r.Header.Get("Sec-Fetch-Site"); site != "" {
		return site != "same-origin" && site != "none"
	}
	origin := r.Header.Get("Origin")
	_, host, _ := strings.Cut(origin, "://")
	return origin != "" && !strings.EqualFold(host, r.Host)
}

// LoopbackOnly refuses a request for any name but this machine's own. Another
// site could point its name at loopback, and so pass for the same origin.
func LoopbackOnly(h http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host, _, err := net.SplitHostPort(r.Host)
		if err != nil {
			host = strings.Trim(r.Host, "[]") // it has no port
		}
		if ip, _ := netip.ParseAddr(host); !ip.IsLoopback() && !strings.EqualFold(host, "localhost") {
			const refusal = "a node without a secret answers only as localhost or a loopback address; " +
				"use one, or start it with --secret-file"
			http.Error(w, refusal, http.StatusForbidden)
			return
		}
		h.ServeHTTP(w, r)
	})
}
