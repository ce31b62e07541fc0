package main

import "context"

func gathered() []section { return nil }

func measureDecisions(context.Context, *field) (table, error) { return nil, nil }
