package toolchain

// Family returns the name of the built-in language that p is a variant of, going by its
// first extension, so that a profile for PyPy is of the family python. It is p's own
// name if p is built in, or like none that is.
func (p *Profile) Family() string {
	if like := p.defaults().Name; p.File != "" && like != "" {
		return like
	}
	return p.Name
}

// FamilyOf returns the family of the language that claims an extension, or "".
func FamilyOf(extension string) string {
	known, _ := ListFor(extension) // a compile reports a profile that it needs and cannot read
	if language := LanguageOf(extension, known); language != nil {
		return language.Family()
	}
	return ""
}
