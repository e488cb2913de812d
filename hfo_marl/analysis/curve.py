def draw_learning_curve(folder): pass
