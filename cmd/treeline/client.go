package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/api"
)

// callTimeout is above the time after which a node gives up on a query itself,
// so that its own reason arrives first.
const callTimeout = 10 * time.Second

// clientFlags are the flags of every command that asks a node.
type clientFlags struct {
	address               string
	secretFile, tokenFile string
	asJSON                bool
}

func (f *clientFlags) register(cmd *cobra.Command, jsonUsage string) {
	cmd.Flags().StringVar(&f.address, "node", api.DefaultAddress, "the --listen `address` of the node to ask")
	cmd.Flags().StringVar(&f.secretFile, "secret-file", "", "the `file` of the cluster's secret")
	cmd.Flags().StringVar(&f.tokenFile, "token-file", "", "the `file` of a read-only token, in place of the secret")
	cmd.Flags().BoolVar(&f.asJSON, "json", false, jsonUsage)
}

func (f *clientFlags) dial() (*api.Client, error) {
	switch {
	case f.secretFile != "" && f.tokenFile != "":
		return nil, errors.New("--secret-file and --token-file are both given; choose one")
	case f.secretFile != "":
		return api.Dial(f.address, api.WithSecretFile(f.secretFile))
	case f.tokenFile != "":
		return api.Dial(f.address, api.WithTokenFile(f.tokenFile))
	}
	return api.Dial(f.address)
}

func zoneFlag(cmd *cobra.Command, zone *string) {
	cmd.Flags().StringVar(zone, "zone", "/", "the `zone` or site to ask about")
}

// A clientMethod is a method of api.Client that makes one call.
type clientMethod[Request, Response any] func(*api.Client, context.Context, Request) (Response, error)

func callInTime[Request, Response any](
	ctx context.Context, client *api.Client, method clientMethod[Request, Response], request Request,
) (Response, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return method(client, ctx, request)
}

// askAndPrint makes one call, and prints the response as JSON or as its text.
func askAndPrint[Request any, Response proto.Message](
	cmd *cobra.Command, flags *clientFlags, method clientMethod[Request, Response], request Request, text func(Response) string,
) error {
	client, err := flags.dial()
	if err != nil {
		return err
	}
	defer client.Close()
	response, err := callInTime(cmd.Context(), client, method, request)
	switch {
	case err != nil:
		return err
	case flags.asJSON:
		return printJSON(cmd.OutOrStdout(), api.JSON(response))
	}
	return printf(cmd.OutOrStdout(), "%s", text(response))
}

// oneMetric checks the arguments of a command that takes a metric's name.
func oneMetric(cmd *cobra.Command, args []string) error {
	switch len(args) {
	case 0:
		return fmt.Errorf("name a metric, as in \"%s traffic\"; \"treeline status\" lists them", cmd.CommandPath())
	case 1:
		return nil
	}
	return fmt.Errorf("unexpected argument %q; %s takes one metric, and a zone goes after --zone", args[1], cmd.Name())
}

// onlyFlags checks the arguments of a command that takes none.
func onlyFlags(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("unexpected argument %q; see %s --help for its flags", args[0], cmd.CommandPath())
	}
	return nil
}

// unlessInterrupted is the result of a command that runs until it is stopped.
func unlessInterrupted(ctx context.Context, err error) error {
	select {
	case <-ctx.Done():
		return nil
	default:
		return err
	}
}
