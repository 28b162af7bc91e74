package mcp

type Tool struct{ Name string }
