package aggregate

// TellSettled makes Step yield, asked or not, the answers of a metric that this
// node has computed itself, for its site and for the zones that it hosts.
func (e *Engine) TellSettled() { e.tellsSettled = true }

func (e *Engine) noteSettled(v *vertex) {
	if e.tellsSettled && v.layout.Kind != Events && !v.id.IsGroup() {
		e.out.Settled = append(e.out.Settled, e.answer(v))
	}
}
