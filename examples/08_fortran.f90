! A layer from Fortran, on a section of a native array and with no copy: y = layernorm(tanh(x w + bias)).
program fortran_layer
  use, intrinsic :: iso_fortran_env, only: real64
  use epifuse, t => epifuse_array
  implicit none

  integer, parameter :: cells = 1000, inputs = 8, width = 24
  ! The first and the last row are halo cells. Arrays that a call uses need the target attribute.
  real(real64), target :: state(0:cells + 1, inputs), w(inputs, width), bias(width), y(cells, width)
  real(real64) :: row(width), largest
  integer :: cell

  call random_number(state)
  call random_number(w)
  call random_number(bias)
  w = w - 0.5

  call epifuse_initialize()
  call epifuse_run([epifuse_matmul(t(state(1:cells, :)), t(w)), epifuse_bias(t(bias)), &
                    epifuse_activation(epifuse_named('tanh')), epifuse_layernorm()], t(y))
  call epifuse_finalize()

  largest = 0
  do cell = 1, cells
    row = tanh(matmul(state(cell, :), w) + bias)
    row = row - sum(row)/width
    row = abs(row/sqrt(sum(row**2)/width + 1e-5_real64) - y(cell, :))
    if (.not. all(row < 1e-13_real64)) error stop 'WRONG'
    largest = max(largest, maxval(row))
  end do
  print '(a, es8.1, a)', 'against Fortran''s own arithmetic: largest error', largest, ' (ok)'
end program
