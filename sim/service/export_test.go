package service

func (s *Scenario) WithDefaults() *Scenario { return s.withDefaults() }
