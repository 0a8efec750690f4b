package rules

// FieldNames lists every field that a template could read: those of items, of the objects
// within them, and those that follows carry.
func (r *Rules) FieldNames() (names []string) {
	for _, name := range r.names {
		rule := r.pages[name]
		names = appendNested(names, rule.fields)
		for _, f := range rule.follows {
			names = appendNested(names, f.carry)
		}
		if rule.merge != nil {
			names = appendNested(names, rule.merge.carry)
		}
	}
	return names
}

// appendNested leaves out a field that only copies its own name, since that gives nothing new.
func appendNested(names []string, fields []*field) []string {
	for _, f := range fields {
		if !f.copiesItself() {
			names = append(names, f.name)
		}
		names = appendNested(names, f.fields)
	}
	return names
}

func (f *field) copiesItself() bool {
	if f.query == nil || !f.query.isTemplate() || f.fallback != nil {
		return false
	}
	name, lone := f.query.value.Lone()
	return lone && name == f.name
}
