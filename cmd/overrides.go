package cmd

import (
	"errors"
	"slices"
	"strconv"

	"github.com/spf13/pflag"

	"github.com/retake/retake/internal/run/attempt"
	"github.com/retake/retake/internal/run/session"
	"github.com/retake/retake/internal/storage/exchange"
)

// overrideOptions are the flags that make a program's steps, tools and requests go another way.
type overrideOptions struct {
	stepOutputs, faults, redo []string
}

func (o *overrideOptions) register(f *pflag.FlagSet, faultUsage string) {
	f.StringArrayVar(&o.stepOutputs, "step-output", nil, "return this from a step or a tool without running it, as `NAME=JSON` or NAME=@file")
	f.StringArrayVar(&o.faults, "fault", nil, faultUsage+": 429, 500, timeout, reset, cut or malformed")
}

// parse returns the overrides for steps and tools, and the faults for requests, by their number.
func (o *overrideOptions) parse() (attempt.Overrides, map[int]session.Fault, error) {
	steps, requests := attempt.Overrides{Redo: o.redo, Faults: map[string]string{}}, map[int]session.Fault{}
	err := addPairs(&steps.Outputs, "--step-output", "NAME=JSON", o.stepOutputs, rawJSONArgument)
	for _, flag := range o.faults {
		err = errors.Join(err, addFault(flag, steps.Faults, requests))
	}
	return steps, requests, err
}

// callFaults returns the faults that a recording run takes too, which are those of steps and tools.
func (o *overrideOptions) callFaults() []string {
	return slices.DeleteFunc(slices.Clone(o.faults), func(flag string) bool {
		target, _, _ := session.ParseFault(flag) // parse has checked it
		return !exchange.IsCall(target)
	})
}

func addFault(flag string, calls map[string]string, requests map[int]session.Fault) error {
	target, fault, err := session.ParseFault(flag)
	if err != nil {
		return err
	}
	if exchange.IsCall(target) {
		calls[target] = string(fault)
		return nil
	}
	n, err := strconv.Atoi(target)
	if err != nil || n < 1 {
		return usagef("--fault %s: the target is a request's number, counted from 1, or a call of a step, such as draft.1", flag)
	}
	if _, taken := requests[n]; taken {
		return usagef("--fault %s: request %d has a fault already; a retry is the next number", flag, n)
	}
	requests[n] = fault
	return nil
}
