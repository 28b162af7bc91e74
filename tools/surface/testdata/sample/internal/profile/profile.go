package profile

type table map[string]any

func keys() table { return table{"limits": limits(), "compile": table{"limits": limits()}} }

func limits() table { return table{"memory": nil} }
