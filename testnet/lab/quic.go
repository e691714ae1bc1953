//go:build linux

package main

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/netip"
	"time"

	"github.com/quic-go/quic-go"
)

// serveQUIC uses quic-go at both ends, with its own congestion control.
func (s *stage) serveQUIC() error {
	serverTLS, clientTLS, err := newTLS()
	if err != nil {
		return err
	}
	socket, err := listenUDP(s.servers, server, webPort)
	if err != nil {
		return err
	}
	s.hold(socket)
	listener, err := quic.Listen(socket, serverTLS, nil)
	if err != nil {
		return err
	}
	s.hold(listener)
	s.running.Go(func() {
		for {
			conn, err := listener.Accept(s.ctx)
			if err != nil {
				s.fail(err)
				return
			}
			s.running.Go(func() {
				if stream, err := conn.AcceptStream(s.ctx); err == nil {
					answer(stream)
				}
			})
		}
	})
	s.quic = func(from netip.Addr) (io.ReadWriteCloser, error) { return s.dialQUIC(from, clientTLS) }
	return nil
}

func (s *stage) dialQUIC(from netip.Addr, config *tls.Config) (io.ReadWriteCloser, error) {
	socket, err := listenUDP(s.clients, from, 0)
	if err != nil {
		return nil, err
	}
	conn, err := quic.Dial(s.ctx, socket, net.UDPAddrFromAddrPort(netip.AddrPortFrom(server, webPort)), config, nil)
	if err != nil {
		return nil, errors.Join(err, socket.Close())
	}
	stream, err := conn.OpenStream()
	if err != nil {
		return nil, errors.Join(err, socket.Close())
	}
	return quicSession{stream, conn, socket}, nil
}

// A quicSession is a connection with one stream.
type quicSession struct {
	io.ReadWriter
	conn   *quic.Conn
	socket *net.UDPConn
}

func (q quicSession) Close() error {
	return errors.Join(q.conn.CloseWithError(0, ""), q.socket.Close())
}

// newTLS makes a certificate for the server, which only these clients trust.
func newTLS() (forServer, forClients *tls.Config, err error) {
	const name = "lab.test"
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, nil, err
	}
	template := &x509.Certificate{DNSNames: []string{name}, NotAfter: time.Now().Add(24 * time.Hour)}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		return nil, nil, err
	}
	certificate, err := x509.ParseCertificate(signed)
	if err != nil {
		return nil, nil, err
	}
	roots := x509.NewCertPool()
	roots.AddCert(certificate)
	forServer = &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{signed}, PrivateKey: private}}, NextProtos: []string{name},
	}
	return forServer, &tls.Config{RootCAs: roots, ServerName: name, NextProtos: []string{name}}, nil
}
