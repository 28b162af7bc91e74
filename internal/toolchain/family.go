package toolchain

// Family returns the name of the built-in language that p is a variant of, going by its
// first extension, so that a profile for PyPy is of the family python. It is p's own
// name if p is a built-in language with extensions of its own, or like none that is built in.
func (p *Profile) Family() string {
	if like := p.defaults().Name; (p.File != "" || p.claimed == nil) && like != "" {
		return like
	}
	return p.Name
}

// FamilyOf returns the family of the language that claims an extension, or "". It also
// reports whether that language is [Profile.Secondary], so that the file may be mere data.
func FamilyOf(extension string) (family string, secondary bool) {
	known, _ := ListFor(extension) // a compile reports a profile that it needs and cannot read
	if language := LanguageOf(extension, known); language != nil {
		return language.Family(), language.Secondary
	}
	return "", false
}
