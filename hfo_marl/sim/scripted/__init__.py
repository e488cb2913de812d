"""Scripted keepers, defenders and teammates, modelled on recordings of upstream's teams."""
