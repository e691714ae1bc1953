package aggregate

// Settled is the answer of a site or zone that this node has computed itself.
type Settled struct {
	*Answer
	Spec uint64 // the hash of its metric's spec
}

// TellSettled makes Step yield every such answer of a metric, whether or not it is asked.
func (e *Engine) TellSettled() { e.tellsSettled = true }

func (e *Engine) noteSettled(v *vertex) {
	if e.tellsSettled && v.layout.Kind != Events && !v.id.IsGroup() {
		e.out.Settled = append(e.out.Settled, Settled{e.answer(v), v.layout.hash})
	}
}
