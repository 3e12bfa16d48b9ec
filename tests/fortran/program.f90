! The Fortran module against Fortran's own array expressions. With an argument, it makes one mistake and must stop.
program fortran_test
  use, intrinsic :: iso_c_binding
  use epifuse, t => epifuse_array, n => epifuse_number
  implicit none

  integer, parameter :: dp = c_double, rows = 40, columns = 32
  real(dp), target :: x(rows, columns), w(rows, columns), y(rows, columns), gamma(columns), beta(columns)
  integer :: failures = 0

  call random_number(x)
  call random_number(w)
  call random_number(gamma)
  call random_number(beta)
  x = 4*x - 2
  call epifuse_initialize()
  if (command_argument_count() > 0) call epifuse_run([epifuse_source(t(x))], t(gamma))
  call sections()
  call element_stages()
  call types()
  call dropout()
  call row_stages()
  call backend_memory()
  call mistakes()
  call epifuse_finalize()
  print '(i0, a)', failures, ' checks failed'
  if (failures > 0) error stop

contains

  subroutine check(label, good)
    character(*), intent(in) :: label
    logical, intent(in) :: good
    if (.not. good) print '(2a)', 'failed: ', label
    if (.not. good) failures = failures + 1
  end subroutine

  elemental logical function near(a, b)
    real(dp), intent(in) :: a, b
    near = abs(a - b) <= 1e-13_dp*(1 + abs(b))
  end function

  subroutine gives(label, stage, expected)
    character(*), intent(in) :: label
    type(epifuse_stage), intent(in) :: stage
    real(dp), intent(in) :: expected(:, :)
    call epifuse_run([epifuse_source(t(x)), stage], t(y))
    call check(label, all(near(y, expected)))
  end subroutine

  function by_column(values)
    real(dp), intent(in) :: values(columns)
    real(dp) :: by_column(rows, columns)
    by_column = spread(values, 1, rows)
  end function

  function row_mean(values)
    real(dp), intent(in) :: values(rows, columns)
    real(dp) :: row_mean(rows, columns)
    row_mean = spread(sum(values, 2)/columns, 2, columns)
  end function

  subroutine sections()
    type :: particle
      real(dp) :: x, y, z
    end type
    type(particle), target :: particles(rows)
    real(dp), allocatable, target :: cube(:, :, :)
    real(dp) :: expected(-1:4, 5, 0:6)
    type(epifuse_tensor) :: section

    allocate (cube(-1:4, 5, 0:6))
    call random_number(cube)
    expected = cube
    expected(4:-1:-2, 2:, 1::3) = 2*cube(4:-1:-2, 2:, 1::3)
    section = t(cube(4:-1:-2, 2:, 1::3))
    call check('no copy', c_associated(section%data, c_loc(cube(4, 2, 1))))
    call epifuse_run([epifuse_source(section), epifuse_binary('mul', n(2))], section)
    call check('a reversed and strided section', all(near(cube, expected)))
    call epifuse_run([epifuse_source(t(cube(3:0, :, :)))], t(cube(3:0, :, :)))
    call check('an empty section', all(near(cube, expected)))

    particles = particle(1, 2, 3)
    particles%y = x(:, 1)
    call epifuse_run([epifuse_source(t(particles%y))], t(particles%z))
    call check('components', all(near(particles%z, x(:, 1)) .and. near(particles%x, 1.0_dp)))
    call epifuse_run([epifuse_matmul(t(x(:, 2:9)), epifuse_transpose(t(w(:columns, ::4))))], t(y))
    call check('matmul', all(near(y, matmul(x(:, 2:9), transpose(w(:columns, ::4))))))
  end subroutine

  subroutine element_stages()
    type(epifuse_function) :: f
    logical(c_bool), target :: condition(rows, columns)
    real(dp), target :: tap(rows, columns), sums(columns)

    f = epifuse_named('tanh   ')
    condition = w > 0.5
    call gives('defaults', epifuse_activation(epifuse_named('clip', alpha=-1.0_dp)), max(x, -1.0_dp))
    call gives('beta', epifuse_activation(epifuse_named('linear', beta=2.0_dp)), x + 2)
    call gives('backward', epifuse_backward(f, t(w)), x/cosh(w)**2)
    call gives('from output', epifuse_backward_from_output(f, t(w)), x*(1 - w**2))
    call gives('with_derivative', epifuse_with_derivative(f, t(tap)), tanh(x))
    call check('its derivative', all(near(tap, 1/cosh(x)**2)))
    call gives('per_row', epifuse_binary('sub', epifuse_per_row(t(w(:, 1)))), x - spread(w(:, 1), 2, columns))
    call gives('activated', epifuse_binary('add', t(w), f), x + tanh(w))
    call gives('select', epifuse_select(t(condition), n(0.5)), merge(x, 0.5_dp, condition))
    call gives('select activated', epifuse_select(t(condition), t(w), f), merge(x, tanh(w), condition))
    call gives('bias', epifuse_bias(t(beta)), x + by_column(beta))
    call gives('scale', epifuse_scale(n(0.1_dp), t(gamma)), 0.1_dp*x*by_column(gamma))
    call gives('quantize', epifuse_quantize(n(0.25), n(3)), 4*x + 3)
    y = w
    call gives('sum', epifuse_sum(zero_point=n(2)), x + w - 2)
    call gives('store', epifuse_store(t(tap)), x)
    call check('its tap', all(near(tap, x)))
    call epifuse_run([epifuse_source(t(x)), epifuse_column_sums(t(sums))])
    call epifuse_run([epifuse_source(t(w)), epifuse_column_sums(t(sums), accumulate=.true.)])
    call check('column sums', all(near(sums, sum(x + w, 1))))
  end subroutine

  subroutine types()
    real(c_float), target :: single(rows, columns)
    integer(c_int32_t), target :: whole(rows, columns)
    integer(c_int16_t), target :: halves(rows, columns)
    integer(c_int8_t), target :: bytes(rows, columns), scales(rows, 1)
    type(epifuse_tensor) :: bf16, f8, e8m0

    single = real(anint(50*x))
    bf16 = t(halves)
    bf16%type = EPIFUSE_BF16
    call epifuse_run([epifuse_source(t(single)), epifuse_store(t(whole)), epifuse_store(bf16)], t(bytes))
    call check('integers', all(whole == nint(single) .and. bytes == whole))
    call check('bf16', all(halves == shifta(reshape(transfer(single, [0]), shape(single)), 16)))
    f8 = t(bytes)
    f8%type = EPIFUSE_F8_E4M3
    e8m0 = t(scales)
    e8m0%type = EPIFUSE_E8M0
    call epifuse_run([epifuse_source(t(x)), epifuse_quantize_mx(e8m0)], f8)
    call epifuse_run([epifuse_source(f8), epifuse_binary('mul', e8m0)], t(y))
    call check('mx', all(abs(y - x) <= 0.25))
  end subroutine

  subroutine dropout()
    logical(c_bool), target :: mask(rows, columns), part(5, 7)
    integer(c_int64_t), target :: seed
    type(epifuse_dropout_options) :: block

    seed = 2_c_int64_t**40
    call epifuse_run([epifuse_source(t(x)), epifuse_dropout(n(0.5), t(seed), n(3), &
                                                            epifuse_dropout_options(mask=t(mask)))], t(y))
    call check('dropout', all(near(y, merge(2*x, 0.0_dp, mask))) .and. abs(count(mask) - size(x)/2) < 100)
    call gives('the same draw', epifuse_dropout(n(0.5), n(seed), n(3)), merge(2*x, 0.0_dp, mask))
    call gives('dropout_backward', epifuse_dropout_backward(n(0.5), t(mask)), merge(2*x, 0.0_dp, mask))
    block = epifuse_dropout_options(mask=t(part), global_rank=2)
    block%global_shape(:2) = shape(x)
    block%origin(:2) = [10, 3]
    call epifuse_run([epifuse_source(t(x(11:15, 4:10))), epifuse_dropout(n(0.5), n(seed), n(3), block)])
    call check('a block of the mask', logical(all(part .eqv. mask(11:15, 4:10))))
  end subroutine

  subroutine row_stages()
    real(dp), target :: mean(rows), variance(rows), dgamma(columns), dbeta(columns)
    real(dp), dimension(rows, columns) :: deviation, standard, g
    type(epifuse_row_options) :: saved

    deviation = sqrt(row_mean((x - row_mean(x))**2) + 1e-5_dp)
    standard = (x - row_mean(x))/deviation
    saved = epifuse_row_options(mean=t(mean), variance=t(variance))
    call gives('layernorm', epifuse_layernorm(t(gamma), t(beta)), standard*by_column(gamma) + by_column(beta))
    call gives('rmsnorm', epifuse_rmsnorm(beta=t(beta), epsilon=0.5_dp), &
               x/sqrt(row_mean(x**2) + 0.5_dp) + by_column(beta))
    call gives('row_axes', epifuse_rmsnorm(options=epifuse_row_options(row_axes=2)), &
               x/sqrt(sum(x**2)/size(x) + 1e-5_dp))
    call epifuse_run([epifuse_source(t(x)), epifuse_row_statistics(options=saved)])
    call gives('normalize', epifuse_normalize(t(gamma), options=saved), standard*by_column(gamma))

    g = w*by_column(gamma)
    call epifuse_run([epifuse_source(t(w)), &
                      epifuse_layernorm_backward(t(x), t(gamma), t(dgamma), t(dbeta), options=saved)], t(y))
    call check('layernorm_backward', all(near(y, (g - row_mean(g) - standard*row_mean(g*standard))/deviation)))
    call check('its sums', all(near(dgamma, sum(w*standard, 1)) .and. near(dbeta, sum(w, 1))))
    saved = epifuse_row_options(variance=t(variance), global_statistics=.true., accumulate=.true.)
    call epifuse_run([epifuse_source(t(w)), epifuse_rmsnorm_backward(t(x), dbeta=t(dbeta), options=saved)], t(y))
    call check('rmsnorm_backward', all(near(y, w/deviation)) .and. all(near(dbeta, 2*sum(w, 1))))
  end subroutine

  ! On the GPU in a GPU build. A pointer to device memory can be sectioned, though not read.
  subroutine backend_memory()
    real(dp), pointer :: remote(:, :)
    type(c_ptr) :: data
    type(epifuse_tensor) :: half
    type(epifuse_stage) :: pipeline(2)
    type(epifuse_options) :: options
    type(epifuse_route) :: route
    integer(c_int) :: memory

    memory = epifuse_default_memory()
    call epifuse_allocate(memory, c_sizeof(x), data)
    call epifuse_copy(data, memory, c_loc(x), EPIFUSE_HOST_MEMORY, c_sizeof(x))
    call c_f_pointer(data, remote, shape(x))
    half = epifuse_in(memory, t(remote(:, ::2)))
    pipeline = [epifuse_source(half), epifuse_activation(epifuse_named('exp'))]
    call epifuse_explain(pipeline, half, epifuse_options(path=EPIFUSE_PATH_KOKKOS), route)
    call check('explain', route%path == EPIFUSE_PATH_KOKKOS .and. route%configuration == 'kokkos')
    call epifuse_stream_create(options%stream)
    call epifuse_tuner_create(options%tuner)
    call epifuse_run(pipeline, half, options)
    call epifuse_synchronize(options%stream)
    call epifuse_copy(c_loc(y), EPIFUSE_HOST_MEMORY, data, memory, c_sizeof(y))
    call check('on a stream', all(near(y(:, ::2), exp(x(:, ::2)))) .and. all(near(y(:, 2::2), x(:, 2::2))))
    call epifuse_tuner_save(options%tuner, 'fortran_tuning.json')
    call epifuse_tuner_load(options%tuner, 'fortran_tuning.json')
    call epifuse_tuner_destroy(options%tuner)
    call epifuse_stream_destroy(options%stream)
    call epifuse_free(data)
  end subroutine

  subroutine refuses(bias, words)
    type(epifuse_tensor), intent(in) :: bias
    character(*), intent(in) :: words
    integer :: status
    call epifuse_run([epifuse_source(t(x)), epifuse_bias(bias)], t(y), status=status)
    call check(words, index(epifuse_error_message(), words) > 0 .and. status == EPIFUSE_ERROR)
  end subroutine

  subroutine mistakes()
    real(dp), allocatable, target :: unallocated(:)
    integer(c_int16_t), target :: halves(columns)
    real(dp), target :: seven(1, 1, 1, 1, 1, 1, 1)
    call refuses(t(x(:, 1)), 'stage 1 (bias): bias has shape [40]')
    call refuses(t(unallocated), 'null address')
    call refuses(t(halves), 'no type')
    call refuses(t(seven), '0 to 6 axes')
  end subroutine
end program
