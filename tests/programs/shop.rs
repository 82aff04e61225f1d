// A function whose arguments are where only DWARF says.
mod till {
    #[inline(never)]
    pub fn total(count: u32, price: i64, name: &str) -> i64 {
        println!("{} {}", name, count);
        count as i64 * price
    }
}

fn main() {
    let one = std::env::args().count();
    println!("{}", till::total(one as u32 + 2, -(one as i64) - 6, &"apples"[one..]));
}
