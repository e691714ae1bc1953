// Package cli is what the families of commands share: common flags, checks of arguments,
// calls to a node, and completion. It may use show, and no family.
package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/cmd/treeline/internal/show"
)

// callTimeout is above the time after which a node gives up on a query itself,
// so that its own reason arrives first.
const callTimeout = 10 * time.Second

// ClientFlags are the flags of every command that asks a node.
type ClientFlags struct {
	Address               string
	SecretFile, tokenFile string
	AsJSON                bool
}

// Register adds the flags to cmd. jsonUsage says what --json prints there.
func (f *ClientFlags) Register(cmd *cobra.Command, jsonUsage string) {
	cmd.Flags().StringVar(&f.Address, "node", api.DefaultAddress, "the --listen `address` of the node to ask")
	cmd.Flags().StringVar(&f.SecretFile, "secret-file", "", "the `file` of the cluster's secret")
	cmd.Flags().StringVar(&f.tokenFile, "token-file", "", "the `file` of a token, in place of the secret")
	cmd.Flags().BoolVar(&f.AsJSON, "json", false, jsonUsage)
}

// Dial returns a client of the node, with the credential that was given.
func (f *ClientFlags) Dial() (*api.Client, error) {
	switch {
	case f.SecretFile != "" && f.tokenFile != "":
		return nil, errors.New("--secret-file and --token-file are both given; choose one")
	case f.SecretFile != "":
		return api.Dial(f.Address, api.WithSecretFile(f.SecretFile))
	case f.tokenFile != "":
		return api.Dial(f.Address, api.WithTokenFile(f.tokenFile))
	}
	return api.Dial(f.Address)
}

// ZoneFlag adds --zone to cmd.
func ZoneFlag(cmd *cobra.Command, zone *string) {
	cmd.Flags().StringVar(zone, "zone", "/", "the `zone` or site to ask about")
}

// A clientMethod is a method of api.Client that makes one call.
type clientMethod[Request, Response any] func(*api.Client, context.Context, Request) (Response, error)

// CallInTime makes one call, and gives up on a node that does not answer.
func CallInTime[Request, Response any](
	ctx context.Context, client *api.Client, method clientMethod[Request, Response], request Request,
) (Response, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return method(client, ctx, request)
}

// Ask dials the node for one call.
func Ask[Request, Response any](
	cmd *cobra.Command, flags *ClientFlags, method clientMethod[Request, Response], request Request,
) (none Response, err error) {
	client, err := flags.Dial()
	if err != nil {
		return none, err
	}
	defer client.Close()
	return CallInTime(cmd.Context(), client, method, request)
}

// AskAndPrint makes one call, and prints the response as JSON or as its text.
func AskAndPrint[Request any, Response proto.Message](
	cmd *cobra.Command, flags *ClientFlags,
	method clientMethod[Request, Response], request Request, text func(Response) string,
) error {
	response, err := Ask(cmd, flags, method, request)
	switch {
	case err != nil:
		return err
	case flags.AsJSON:
		return show.JSON(cmd.OutOrStdout(), api.JSON(response))
	}
	return show.Printf(cmd.OutOrStdout(), "%s", text(response))
}
