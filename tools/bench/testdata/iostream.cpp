#include <iostream>
#include <vector>
#include <algorithm>
using namespace std;

int main() {
    int n;
    cin >> n;
    vector<int> a(n);
    for (int &x : a) cin >> x;
    sort(a.begin(), a.end());
    a.erase(unique(a.begin(), a.end()), a.end());
    long long sum = 0;
    for (size_t i = 0; i < a.size(); i++) sum = (sum + a[i] * (i + 1)) % 1000000007;
    cout << a.size() << " " << sum << endl;
}
