use std::io::{self, Read};

fn main() {
    let mut input = String::new();
    io::stdin().read_to_string(&mut input).unwrap();
    let mut a: Vec<u64> = input.split_whitespace().skip(1).map(|x| x.parse().unwrap()).collect();
    a.sort();
    a.dedup();
    let mut sum = 0;
    for (i, x) in a.iter().enumerate() {
        sum = (sum + x * (i as u64 + 1)) % 1000000007;
    }
    println!("{} {}", a.len(), sum);
}
