//! Lets libFuzzer drive the target that `$FUZZ_TARGET` names. The script `run` builds and starts it.

#![no_main]
#![expect(unsafe_code, reason = "libFuzzer's interface is C's")]

use std::{env, slice, sync::LazyLock};

use peacrab_fuzz::{Mutator, Target};

static TARGET: LazyLock<Target> =
    LazyLock::new(|| Target::named(&env::var("FUZZ_TARGET").unwrap_or_default()));
static MUTATOR: LazyLock<Mutator> = LazyLock::new(|| Mutator::new(&TARGET.seeds()));

unsafe extern "C" {
    fn LLVMFuzzerMutate(data: *mut u8, size: usize, max_size: usize) -> usize;
}

/// A panic cannot leave this function, so it aborts, and libFuzzer saves the input.
#[unsafe(no_mangle)]
unsafe extern "C" fn LLVMFuzzerTestOneInput(data: *const u8, size: usize) -> i32 {
    // SAFETY: libFuzzer gives `size` bytes, and never a null pointer.
    TARGET.check(unsafe { slice::from_raw_parts(data, size) });
    0
}

/// Three changes in four are the [`Mutator`]'s.
#[unsafe(no_mangle)]
unsafe extern "C" fn LLVMFuzzerCustomMutator(
    data: *mut u8,
    size: usize,
    max_size: usize,
    seed: u32,
) -> usize {
    // SAFETY: `data` holds `size` bytes, and has room for `max_size`.
    unsafe {
        if seed.is_multiple_of(4) {
            return LLVMFuzzerMutate(data, size, max_size);
        }
        let changed =
            MUTATOR.change(slice::from_raw_parts(data, size), &mut fastrand::Rng::with_seed(seed.into()));
        let size = changed.len().min(max_size);
        data.copy_from(changed.as_ptr(), size);
        size
    }
}
