package alert

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"syscall"
	"time"
)

// postTimeout is how long a receiver has to accept a post.
const postTimeout = 5 * time.Second

const alertmanagerPath = "/api/v2/alerts"

// post sends one body to the rule's receiver. Its errors are in our own words,
// since the library's and the receiver's may repeat the URL.
func (s *Service) post(ctx context.Context, r *rule, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, r.written.GetUrl(), bytes.NewReader(body))
	if err != nil {
		return errors.New("its URL is not valid; apply the alert again")
	}
	if u := request.URL; r.written.GetReceiver() == alertmanager {
		u.Path, u.RawPath = strings.TrimSuffix(strings.TrimSuffix(u.Path, "/"), alertmanagerPath)+alertmanagerPath, ""
	}
	request.Header.Set("Content-Type", "application/json")
	client := http.Client{
		Timeout:       postTimeout,
		Transport:     s.receivers,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	response, err := client.Do(request)
	if err != nil {
		return unreachable{unreached(err)}
	}
	defer response.Body.Close()
	switch code := response.StatusCode; code / 100 {
	case 2:
		return nil
	case 3:
		return fmt.Errorf("it answers %d, and no redirect is followed; give the final URL", code)
	default:
		return fmt.Errorf("it answers %d %s", code, http.StatusText(code))
	}
}

// An unreachable receiver has given no response, and may give another site one.
type unreachable struct{ error }

func unreached(err error) error {
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return errors.New("its host's name does not resolve")
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return errors.New("its certificate is not trusted, or is for another name")
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("it does not answer within %v", postTimeout)
	}
	return errors.New("it gives no HTTP response; check the URL's scheme and port")
}
