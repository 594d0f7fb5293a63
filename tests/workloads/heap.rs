// 8 MiB that are leaked and 16 MiB that are dropped, on a thread.
static mut SINK: *const u8 = std::ptr::null();

#[inline(never)]
fn leaked() {
    let block = vec![1u8; 8 << 20];
    unsafe { std::ptr::write_volatile(std::ptr::addr_of_mut!(SINK), block.as_ptr()) };
    std::mem::forget(block);
}

#[inline(never)]
fn dropped() {
    let block = vec![0u8; 16 << 20];
    unsafe { std::ptr::write_volatile(std::ptr::addr_of_mut!(SINK), block.as_ptr()) };
}

fn main() {
    std::thread::spawn(|| {
        leaked();
        dropped();
    })
    .join()
    .unwrap();
}
